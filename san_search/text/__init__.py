"""The text classifiers. The search engine reaches them only through `text.task`."""
