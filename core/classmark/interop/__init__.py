"""Takes columns from NumPy, pandas, Polars and Arrow, and gives results back as tables.

None of those libraries is imported until a caller asks for a DataFrame.
"""
