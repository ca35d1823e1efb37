"""The signed archive: its format, its storage, and how it is read. docs/archive-format.md describes it for others."""
