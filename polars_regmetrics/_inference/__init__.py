"""The one routine behind every interval, verdict and finding. It loads NumPy and SciPy."""
