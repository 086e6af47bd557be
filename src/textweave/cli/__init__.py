"""The command line. It parses flags, calls the library, and prints the results."""
