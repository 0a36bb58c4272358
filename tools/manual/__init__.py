"""What MkDocs needs to build the manual: the API reference, and pages for the files that it links to."""
