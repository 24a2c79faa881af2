"""Tables and plots, built from plain records.

A builder (`fit`, `effect`, `assessment`, `side_by_side`) turns records into a `tables.Report`, and
each of `text`, `html`, `latex` and `csv` renders any report.
"""
