"""From probabilities to decisions: class weights, calibration and thresholds."""
