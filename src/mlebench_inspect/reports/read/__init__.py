"""Reading logs, grading reports and bundles into launches."""
