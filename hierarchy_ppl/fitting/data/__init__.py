"""From a table of trials to the arrays that a choice model is given."""
