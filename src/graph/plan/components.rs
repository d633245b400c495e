//! Strongly connected components, without recursion: a chain of rows may be millions long.

/// For each of `0..len`, a list of numbers, all in one allocation.
pub(super) struct Lists {
    starts: Vec<usize>,
    items: Vec<usize>,
}

impl Lists {
    /// From pairs of an owner and an item. Each list keeps the order of its pairs.
    pub fn new(len: usize, pairs: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; len + 1];
        for (owner, _) in pairs.clone() {
            starts[owner + 1] += 1;
        }
        for owner in 0..len {
            starts[owner + 1] += starts[owner];
        }
        let (mut items, mut next) = (vec![0; starts[len]], starts.clone());
        for (owner, item) in pairs {
            items[next[owner]] = item;
            next[owner] += 1;
        }
        Self { starts, items }
    }

    pub fn of(&self, owner: usize) -> &[usize] {
        &self.items[self.starts[owner]..self.starts[owner + 1]]
    }
}

/// Numbers the nodes `0..len` so that two have one number if each can reach the other, and no edge
/// leads to a higher number. Where edges leave it open, earlier nodes get lower numbers.
///
/// This is Tarjan's algorithm.
pub(super) fn components(
    len: usize,
    edges: impl Iterator<Item = (usize, usize)> + Clone,
) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let targets = Lists::new(len, edges);
    let mut component = vec![NONE; len];
    // The lowest place in `open` that a node is known to reach.
    let mut lowest = vec![NONE; len];
    let (mut open, mut path, mut count) = (Vec::new(), Vec::new(), 0);

    for root in 0..len {
        let mut enter = (lowest[root] == NONE).then_some(root);
        loop {
            if let Some(node) = enter.take() {
                lowest[node] = open.len();
                path.push((node, open.len(), 0));
                open.push(node);
            }
            let Some(&mut (node, place, ref mut next)) = path.last_mut() else { break };
            match targets.of(node).get(*next) {
                Some(&target) if lowest[target] == NONE => enter = Some(target),
                Some(&target) => {
                    *next += 1;
                    if component[target] == NONE {
                        lowest[node] = lowest[node].min(lowest[target]);
                    }
                }
                None => {
                    path.pop();
                    if lowest[node] == place {
                        open.drain(place..).for_each(|member| component[member] = count);
                        count += 1;
                    }
                }
            }
        }
    }
    component
}
