"""Child processes that hold the vendor libraries. This package runs on Python 3.6 and later."""
