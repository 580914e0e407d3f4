//! Networks as terms: lists of `unit(Name, Bias, [Source-Weight, ...])`. A source is the number of an
//! input, or the name of an earlier unit.

use super::{Call, Replied};
use crate::learn::network::{Example, Network, Training, Unit};
use crate::solve::Fault;
use crate::term::Term;

const MOST_INPUTS: i64 = 1 << 16;
/// A step of the solver takes about as long as so many links.
const LINKS_PER_STEP: usize = 32;

struct Named<'a> {
    network: Network,
    names: Vec<&'a Term>,
    links: usize,
}

fn number(term: &Term) -> Result<f64, Fault> {
    term.as_f64().ok_or_else(|| Fault::mismatch("a number", term))
}

fn input(term: &Term) -> Result<usize, Fault> {
    match term {
        Term::Int(input @ 0..MOST_INPUTS) => Ok(*input as usize),
        _ => Err(Fault::mismatch("an input's number or an earlier unit's name", term)),
    }
}

fn pair(term: &Term) -> Result<[&Term; 2], Fault> {
    match term.as_goal() {
        Some(("-", [key, value])) => Ok([key, value]),
        _ => Err(Fault::mismatch("a pair", term)),
    }
}

impl<'a> Named<'a> {
    fn read(units: &'a Term) -> Result<Named<'a>, Fault> {
        let mut named =
            Named { network: Network { units: Vec::new() }, names: Vec::new(), links: 0 };
        for term in units.items() {
            let Some(("unit", [name, bias, links])) = term.as_goal() else {
                return Err(Fault::mismatch("unit(Name, Bias, Links)", term));
            };
            let mut unit = Unit { bias: number(bias)?, inputs: Vec::new(), units: Vec::new() };
            for link in links.items() {
                let [source, weight] = pair(link)?;
                match named.place(source) {
                    Some(place) => unit.units.push((place, number(weight)?)),
                    None => {
                        let input = input(source)?;
                        unit.inputs.resize(unit.inputs.len().max(input + 1), None);
                        *unit.inputs[input].get_or_insert(0.0) += number(weight)?;
                    }
                }
            }
            named.links += links.items().len();
            named.names.push(name);
            named.network.units.push(unit);
        }
        Ok(named)
    }

    fn place(&self, name: &Term) -> Option<usize> {
        name.as_goal().and_then(|_| self.names.iter().position(|own| *own == name))
    }

    /// With its numbers to three places.
    fn to_term(&self) -> Term {
        let short = |number: f64| Term::number((number * 1e3).round() / 1e3);
        let link = |source: Term, weight: f64| Term::apply("-", [source, short(weight)]);
        let unit = |(name, unit): (&&Term, &Unit)| {
            let units =
                unit.units.iter().map(|(place, weight)| link(self.names[*place].clone(), *weight));
            let inputs = (0..)
                .zip(&unit.inputs)
                .filter_map(|(input, weight)| Some(link(Term::Int(input), (*weight)?)));
            Term::apply("unit", [(*name).clone(), short(unit.bias), units.chain(inputs).collect()])
        };
        self.names.iter().zip(&self.network.units).map(unit).collect()
    }
}

/// `backpropagate(Units, Examples, Options, Trained)`. An example is `Inputs-Name`.
pub fn backpropagate(call: &mut Call, args: &[Term]) -> Replied {
    let mut named = Named::read(&args[0])?;
    let mut training = Training {
        outputs: Vec::new(),
        epochs: 100,
        rate: 0.1,
        decay: 0.0,
        frozen: false,
        seed: 0,
    };
    for option in args[2].items() {
        match option.as_goal().unwrap_or_default() {
            ("outputs", [names]) => {
                let place =
                    |name| named.place(name).ok_or_else(|| Fault::mismatch("a unit's name", name));
                training.outputs = names.items().iter().map(place).collect::<Result<_, _>>()?
            }
            ("epochs", [Term::Int(epochs @ 0..)]) => training.epochs = *epochs as usize,
            ("rate", [rate]) if number(rate)? > 0.0 => training.rate = number(rate)?,
            ("decay", [share]) => training.decay = number(share)?.clamp(0.0, 1.0),
            ("seed", [Term::Int(seed)]) => training.seed = *seed as u64,
            ("biases", []) => training.frozen = true,
            _ => {
                return Err(Fault::mismatch(
                    "outputs(Names), epochs(N), rate(R), decay(Share), seed(N) or biases",
                    option,
                )
                .into());
            }
        }
    }
    let example = |term: &Term| {
        let [on, target] = pair(term)?;
        Ok(Example {
            on: on.items().iter().map(input).collect::<Result<_, Fault>>()?,
            target: named.place(target),
        })
    };
    let examples = args[1].items().iter().map(example).collect::<Result<Vec<_>, Fault>>()?;
    let per_epoch: usize = examples
        .iter()
        .map(|own| named.links.min(own.on.len() * named.names.len()) + named.names.len())
        .sum();
    let steps = per_epoch.saturating_mul(training.epochs) / LINKS_PER_STEP;
    if steps as u64 > call.world.budget.steps {
        return Err(Fault::Steps(call.world.budget.steps).into());
    }
    call.steps += steps;
    named.network.train(&examples, &training);
    Ok(named.to_term().into())
}

/// `propagate(Units, Inputs, Sums)`: each unit's name with its weighted sum. It is active above 0.
pub fn propagate(call: &mut Call, args: &[Term]) -> Replied {
    let named = Named::read(&args[0])?;
    let on = args[1].items().iter().map(input).collect::<Result<Vec<_>, _>>()?;
    call.steps += named.links;
    let sums = named.names.iter().zip(named.network.propagate(&on));
    Ok(sums
        .map(|(name, (sum, _))| Term::apply("-", [(*name).clone(), Term::Float(sum)]))
        .collect::<Term>()
        .into())
}
