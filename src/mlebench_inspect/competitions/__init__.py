"""What a competition is, the toolkit that competitions are written with, and the built-in ones."""
