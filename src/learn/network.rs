//! A network of sigmoid units over inputs that are on or off, and its training by backpropagation.

/// Each unit takes only from the inputs and from the units before it.
#[derive(Clone, Debug)]
pub struct Network {
    pub units: Vec<Unit>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub bias: f64,
    /// The weight of each input, where it is linked.
    pub inputs: Vec<Option<f64>>,
    /// Earlier units by their places, with their weights.
    pub units: Vec<(usize, f64)>,
}

/// The inputs that are on, and the output that should win, if any should.
pub struct Example {
    pub on: Vec<usize>,
    pub target: Option<usize>,
}

pub struct Training {
    /// The places of the units that compete, by softmax, with each other and with a constant 0.
    pub outputs: Vec<usize>,
    pub epochs: usize,
    pub rate: f64,
    /// The share of the way back to where it started that each weight goes after an epoch.
    pub decay: f64,
    /// Only the biases change.
    pub frozen: bool,
    pub seed: u64,
}

fn sigmoid(sum: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-sum))
}

impl Network {
    /// Each unit's weighted sum, and its activation.
    pub fn propagate(&self, on: &[usize]) -> Vec<(f64, f64)> {
        let mut states: Vec<(f64, f64)> = Vec::with_capacity(self.units.len());
        for Unit { bias, inputs, units } in &self.units {
            let direct: f64 = on.iter().filter_map(|input| *inputs.get(*input)?).sum();
            let sum = units
                .iter()
                .fold(bias + direct, |sum, (unit, weight)| sum + weight * states[*unit].1);
            states.push((sum, sigmoid(sum)));
        }
        states
    }

    /// Lowers the cross-entropy of the examples, one at a time in a seeded order.
    pub fn train(&mut self, examples: &[Example], training: &Training) {
        let (start, mut rng) = (self.clone(), fastrand::Rng::with_seed(training.seed));
        let mut order: Vec<&Example> = examples.iter().collect();
        for epoch in 0..training.epochs {
            rng.shuffle(&mut order);
            let rate = training.rate * (1.0 - epoch as f64 / training.epochs as f64);
            order.iter().for_each(|example| self.step(example, rate, training));
            let share = training.decay * rate / training.rate;
            for (unit, first) in self.units.iter_mut().zip(&start.units) {
                let inputs = unit.inputs.iter_mut().flatten().zip(first.inputs.iter().flatten());
                let units = unit
                    .units
                    .iter_mut()
                    .zip(&first.units)
                    .map(|(own, first)| (&mut own.1, &first.1));
                inputs
                    .chain(units)
                    .for_each(|(weight, first)| *weight += share * (first - *weight));
            }
        }
    }

    fn step(&mut self, example: &Example, rate: f64, training: &Training) {
        let states = self.propagate(&example.on);
        let highest = training.outputs.iter().map(|unit| states[*unit].0).fold(0.0, f64::max);
        let odds = |sum: f64| libm::exp(sum - highest);
        let total =
            training.outputs.iter().fold(odds(0.0), |total, unit| total + odds(states[*unit].0));
        // The slope of the loss by each unit's sum.
        let mut slopes = vec![0.0; self.units.len()];
        for &unit in &training.outputs {
            slopes[unit] = odds(states[unit].0) / total - f64::from(example.target == Some(unit));
        }
        for (place, unit) in self.units.iter_mut().enumerate().rev() {
            let slope = slopes[place];
            let change = if training.frozen { 0.0 } else { rate * slope };
            unit.bias -= rate * slope;
            for (source, weight) in &mut unit.units {
                let activation = states[*source].1;
                slopes[*source] += slope * *weight * activation * (1.0 - activation);
                *weight -= change * activation;
            }
            for input in &example.on {
                unit.inputs
                    .get_mut(*input)
                    .into_iter()
                    .flatten()
                    .for_each(|weight| *weight -= change);
            }
        }
    }
}
