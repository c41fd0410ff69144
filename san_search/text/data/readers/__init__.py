"""Users' files and tables, read into a Corpus.

`layouts` says which files of a folder hold data, and `formats` which module opens each of them as a `Sheet`. `sources`
does both for whatever the user names. `columns` says which of a sheet's columns is which, and `assemble` turns sheets
into a corpus. Prediction streams the same sheets.
"""

from san_search.text.data.readers.assemble import read_corpus, read_task_folder
from san_search.text.data.readers.options import ReadOptions

__all__ = ["ReadOptions", "read_corpus", "read_task_folder"]
