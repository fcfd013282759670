"""Looking at a study from outside: how far it has come. Reading never changes the store."""
