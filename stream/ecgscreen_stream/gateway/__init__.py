"""Takes what carts, laboratories and EHRs send, and puts it on the input topics."""
