removedDefault: still here
