"""The science of each kind of node: fields and earlier results in, a result out. It knows no files."""
