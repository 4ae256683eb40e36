"""Jobs: their records, the queue that docket keeps, and the worker that runs them."""
