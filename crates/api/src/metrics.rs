//! How the operator and its pods serve Prometheus metrics.

use std::collections::BTreeMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

/// The content type of [`Scrape::text`].
pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const HELP: &str = "# HELP ";
const END: &str = "# EOF\n";

/// The metrics of one scrape. They are built from the current state each time, so a metric disappears together with the
/// thing that it describes.
pub struct Scrape(Registry);

impl Default for Scrape {
    fn default() -> Self {
        Self(Registry::with_prefix("tributary"))
    }
}

impl Scrape {
    /// Starts the metrics of one of several keepers or workers in a pod, which all get these labels.
    pub fn labelled(labels: Vec<(&'static str, String)>) -> Self {
        let labels = labels.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(Registry::with_prefix_and_labels("tributary", labels))
    }

    /// Returns the body of one response for several scrapes. The format wants all samples of a metric side by side.
    pub fn joined_text(scrapes: impl Iterator<Item = Self>) -> String {
        let mut families: BTreeMap<String, String> = BTreeMap::new();
        for scrape in scrapes {
            let text = scrape.text();
            for family in text.trim_end_matches(END).split(HELP).skip(1) {
                let heading_length = family.split_inclusive('\n').take(2).map(str::len).sum();
                let (heading, samples) = family.split_at(heading_length);
                families.entry(heading.to_owned()).or_default().push_str(samples);
            }
        }
        families.into_iter().map(|(heading, samples)| format!("{HELP}{heading}{samples}")).chain([END.into()]).collect()
    }

    /// Adds a metric of any type. Its name gets the prefix `tributary_`.
    pub fn add(&mut self, name: &str, help: &str, metric: impl Metric) {
        self.0.register(name, help, metric);
    }

    /// Adds a family of gauges. Each sample has a value for each of `labels`.
    pub fn gauges<const N: usize>(
        &mut self,
        (name, help): (&str, &str),
        labels: [&'static str; N],
        samples: impl IntoIterator<Item = ([String; N], i64)>,
    ) {
        let family = Family::<Vec<(&str, String)>, Gauge>::default();
        for (values, sample) in samples {
            family.get_or_create(&labels.into_iter().zip(values).collect()).set(sample);
        }
        self.add(name, help, family);
    }

    /// Adds a gauge without labels, unless its value is unknown.
    pub fn gauge(&mut self, (name, help): (&str, &str), value: Option<i64>) {
        if let Some(value) = value {
            self.add(name, help, prometheus_client::metrics::gauge::ConstGauge::new(value));
        }
    }

    /// Returns the body of the response to the scrape.
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.0);
        text
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_samples_of_several_tables_stand_under_one_heading() {
        let scrapes = ["a", "b"].map(|table| {
            let mut scrape = super::Scrape::labelled(vec![("table", table.into())]);
            scrape.gauge(("up", "Help"), Some(1));
            scrape
        });
        let heading = "# HELP tributary_up Help.\n# TYPE tributary_up gauge\n";
        let samples = "tributary_up{table=\"a\"} 1\ntributary_up{table=\"b\"} 1\n";
        assert_eq!(super::Scrape::joined_text(scrapes.into_iter()), format!("{heading}{samples}# EOF\n"));
    }

    #[test]
    fn a_label_stays_text() {
        let mut scrape = super::Scrape::default();
        scrape.gauges(("up", "Help"), ["name"], [(["a\"}\\\nb".into()], 1)]);
        assert!(scrape.text().contains(r#"tributary_up{name="a\"}\\\nb"} 1"#), "{}", scrape.text());
    }
}
