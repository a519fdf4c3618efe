"""The queue and store between requests and the networks, and the worker that batches them."""
