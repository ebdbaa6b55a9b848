//! Files and values to objects.
