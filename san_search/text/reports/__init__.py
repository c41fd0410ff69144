"""What the views of a record add for text classifiers. Nothing here imports torch, so that `show` stays quick."""
