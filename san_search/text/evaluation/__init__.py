"""A classifier's scores and mistakes on labelled rows."""
