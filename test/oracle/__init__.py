"""Detection by brute force, written from the SQL contract. It shares no code or method with the extension."""
