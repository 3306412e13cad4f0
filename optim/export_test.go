package optim

// NewTrainerAmong is NewTrainer for one of several ranks that a test makes of goroutines.
var NewTrainerAmong = newTrainer
