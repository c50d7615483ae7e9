//! What includes cost a render.

use std::sync::Arc;

use promptd::model::{Result, Scopes, limits};
use promptd::render::{Input, Program};
use promptd::state::NOW;
use serde_json::json;

use crate::world::{World, save};

/// About a fifth of a render's budget.
const HEAVY: &str = "{% for _ in twelve %}{{ 'y' in long }}{% endfor %}";

fn publish(world: &mut World, name: &str, text: &str) {
    world.write(&[save(name, "base", json!({"system": text}), &["stable"])]).unwrap();
}

fn render(world: &World, name: &str) -> Result<String> {
    let variables = json!({"long": "x".repeat(1 << 20), "twelve": vec![0; 12], "yes": true});
    let input = Input { variables: variables.as_object().unwrap().clone(), strict: false };
    let program = Program::compile(Arc::new(world.plan(name, &Scopes::default(), NOW)?))?;
    program.render(&input, None).map(|output| output.system)
}

#[test]
fn a_render_has_one_budget_and_pays_only_for_includes_that_it_reaches() {
    let mut world = World::default();
    (0..8).for_each(|number| publish(&mut world, &format!("heavy{number}"), HEAVY));
    let includes = |count| (0..count).map(|number| format!("{{% include 'heavy{number}' %}}")).collect::<String>();
    publish(&mut world, "few", &includes(4));
    publish(&mut world, "many", &includes(8));
    publish(&mut world, "unreached", &format!("{{% if false %}}{}{{% endif %}}{HEAVY}", includes(8)));
    publish(&mut world, "repeated", &includes(1).repeat(8));

    assert_eq!(render(&world, "few").unwrap(), "False".repeat(48));
    assert_eq!(render(&world, "many").unwrap_err().code, "too_much_work");
    assert_eq!(render(&world, "unreached").unwrap(), "False".repeat(12));
    assert_eq!(render(&world, "repeated").unwrap(), "False".repeat(96));
}

#[test]
fn the_deepest_includes_in_the_deepest_blocks_fit_the_stack() {
    let open = "{% if 0 %}{% elif 0 %}{% elif 0 %}{% elif yes %}".repeat(16);
    let close = "{% endif %}".repeat(16);
    let mut world = World::default();
    publish(&mut world, "level0", &format!("{open}{{{{ {}1 }}}}{close}", "-".repeat(126)));
    for level in 1..=limits::INCLUDE_DEPTH {
        publish(&mut world, &format!("level{level}"), &format!("{open}{{% include 'level{}' %}}{close}", level - 1));
    }
    // That of a tokio thread.
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let rendering = thread.spawn(move || render(&world, &format!("level{}", limits::INCLUDE_DEPTH))).unwrap();
    assert_eq!(rendering.join().unwrap().unwrap(), "1");
}
