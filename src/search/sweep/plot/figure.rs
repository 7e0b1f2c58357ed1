//! Shapes and text, as SVG. It uses attributes and no style sheet, which converters for print handle best.

use askama::Template;

use crate::text::escape;

pub const INK: &str = "#222222";
pub const GREY: &str = "#666666";
pub const RULE: &str = "#dddddd";
// Two of Okabe and Ito's colours, which stay apart for colour-blind readers.
pub const RED: &str = "#d55e00";
pub const BLUE: &str = "#0072b2";

pub const FONT: f64 = 12.0;

/// From the top left corner.
pub type Spot = (f64, f64);

#[derive(Template)]
#[template(
    ext = "svg",
    source = r##"<svg xmlns="http://www.w3.org/2000/svg" width="{{ width|fmt("{:.0}") }}" height="{{ height|fmt("{:.0}") }}" viewBox="0 0 {{ width|fmt("{:.0}") }} {{ height|fmt("{:.0}") }}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="{{ FONT }}">
<title>{{ title }}</title>
<desc>{{ description }}</desc>
<rect width="100%" height="100%" fill="#ffffff"/>
{%- for element in elements %}
<{{ element.name }}{% for (name, value) in element.attributes %} {{ name }}="{{ value }}"{% endfor %}
{%- if element.text.is_empty() %}/>{% else %}>{{ element.text }}</{{ element.name }}>{% endif %}
{%- endfor %}
</svg>
{{ "" }}"##
)]
pub struct Figure {
    pub width: f64,
    pub height: f64,
    title: String,
    description: String,
    elements: Vec<Element>,
}

pub struct Element {
    name: &'static str,
    attributes: Vec<(&'static str, String)>,
    text: String,
}

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

impl Element {
    pub fn with(&mut self, name: &'static str, value: impl ToString) -> &mut Self {
        self.attributes.push((name, value.to_string()));
        self
    }

    /// Turns a text about the spot where it stands, anticlockwise.
    pub fn turned(&mut self, degrees: u32, (x, y): Spot) -> &mut Self {
        self.with("transform", format!("rotate(-{degrees} {x:.1} {y:.1})"))
    }

    fn at(&mut self, lengths: &[(&'static str, f64)]) -> &mut Self {
        self.attributes.extend(lengths.iter().map(|&(name, length)| (name, format!("{length:.2}"))));
        self
    }
}

impl Figure {
    pub fn new(width: f64, title: &str, description: &str) -> Self {
        Self {
            width,
            height: 0.0,
            title: escape(title).into(),
            description: escape(description).into(),
            elements: Vec::new(),
        }
    }

    /// `y` is the middle of the letters.
    pub fn text(&mut self, (x, y): Spot, anchor: Anchor, colour: &str, text: &str) -> &mut Element {
        let anchor = ["start", "middle", "end"][anchor as usize];
        let element = self.add("text");
        element.text = escape(text).into();
        element.at(&[("x", x), ("y", y + FONT * 0.35)]).with("text-anchor", anchor).with("fill", colour)
    }

    pub fn line(&mut self, spots: &[Spot], colour: &str) -> &mut Element {
        self.add("polyline").with("points", points(spots)).with("fill", "none").with("stroke", colour)
    }

    pub fn area(&mut self, spots: &[Spot], colour: &str) -> &mut Element {
        self.add("polygon").with("points", points(spots)).with("fill", colour)
    }

    pub fn rectangle(&mut self, from: Spot, to: Spot, colour: &str) -> &mut Element {
        let corner = [("x", from.0.min(to.0)), ("y", from.1.min(to.1))];
        let size = [("width", (to.0 - from.0).abs()), ("height", (to.1 - from.1).abs())];
        self.add("rect").at(&corner).at(&size).with("fill", colour)
    }

    pub fn dot(&mut self, (x, y): Spot, colour: &str) {
        self.add("circle").at(&[("cx", x), ("cy", y), ("r", 2.6)]).with("fill", colour);
    }

    pub fn cross(&mut self, (x, y): Spot, reach: f64) {
        for slope in [reach, -reach] {
            self.line(&[(x - reach, y - slope), (x + reach, y + slope)], GREY);
        }
    }

    fn add(&mut self, name: &'static str) -> &mut Element {
        self.elements.push_mut(Element { name, attributes: Vec::new(), text: String::new() })
    }
}

/// About how much room a text takes.
pub fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * FONT * 0.56
}

fn points(spots: &[Spot]) -> String {
    spots.iter().map(|(x, y)| format!("{x:.2},{y:.2}")).collect::<Vec<_>>().join(" ")
}
