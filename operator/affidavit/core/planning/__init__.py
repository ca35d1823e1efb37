"""Which changes are due: grants, repairs, prunes and the ends of terms."""
