"""Every use of a library's private names, in one module for each library. A test fails when one changes."""
