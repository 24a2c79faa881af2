"""From a sample, a penalty and a rule to the record of a fit."""
