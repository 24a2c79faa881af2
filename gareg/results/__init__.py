"""What the calls return: plain records, the classes that show them, and their files."""
