"""Model bundles, the embedded engine, Triton, and screening without servers."""
