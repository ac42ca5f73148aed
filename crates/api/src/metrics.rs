//! How the operator and its pods serve Prometheus metrics.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

/// The content type of [`Scrape::text`].
pub const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The metrics of one scrape. They are built from the current state each time, so a metric disappears together with the
/// thing that it describes.
pub struct Scrape(Registry);

impl Default for Scrape {
    fn default() -> Self {
        Self(Registry::with_prefix("tributary"))
    }
}

impl Scrape {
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
    fn a_label_stays_text() {
        let mut scrape = super::Scrape::default();
        scrape.gauges(("up", "Help"), ["name"], [(["a\"}\\\nb".into()], 1)]);
        assert!(scrape.text().contains(r#"tributary_up{name="a\"}\\\nb"} 1"#), "{}", scrape.text());
    }
}
