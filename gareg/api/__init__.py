"""The public calls. Each checks its arguments, calls the layers and wraps the result."""
