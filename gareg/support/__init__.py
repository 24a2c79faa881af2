"""Array types, argument checks, threads and progress."""
