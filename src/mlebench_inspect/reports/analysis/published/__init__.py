"""MLE-bench's public leaderboard: its rows, its entries' own grading reports, and runs set beside them."""
