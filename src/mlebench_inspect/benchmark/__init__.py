"""The catalog, and preparing, grading and placing by competition id."""
