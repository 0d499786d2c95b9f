"""Terminal, JSON, DataFrames, plots and HTML. Views format results and never compute them."""
