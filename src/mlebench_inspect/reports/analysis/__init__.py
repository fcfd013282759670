"""From runs to rates, tables and comparisons."""
