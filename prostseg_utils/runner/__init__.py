"""Parameters, the run's folder and cache, and notebook execution."""
