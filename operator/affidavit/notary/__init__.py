"""`affidavit notary`: follows the cluster, and adds what happens to the archive. Start at `program.py`."""
