"""Every use of a library's private names, in one module for each library. tests/internals fails when one changes."""
