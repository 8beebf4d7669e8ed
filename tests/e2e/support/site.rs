//! The usual set-up of a test against mosquitto.

use super::{Mosquitto, Publisher, Received, Service, Subscriber, counts, results_so_far, sample};

pub const EACH_SECOND: &str = "[[aggregate]]\nsample_interval = '1s'";
pub const EACH_SAMPLE: &str = "[[aggregate]]\nsample_mode = 'count'\nsample_count = 1";
pub const BY_TENS: &str = "[[aggregate]]\nsample_mode = 'count'\nsample_count = 10";

/// An aggregate that answers at once, for [`Site::catch_up`].
pub const MARKER: &str =
    "[[aggregate]]\nname = 'marker'\nsubscribe = 'marker'\nsample_mode = 'count'\nsample_count = 1";

/// Makes two tests of each function, which is given the value of `protocol`.
macro_rules! on_both_protocols {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            #[ignore = "needs mosquitto"]
            fn mqtt_5() {
                super::$test("5");
            }

            #[test]
            #[ignore = "needs mosquitto"]
            fn mqtt_3_1_1() {
                super::$test("3.1.1");
            }
        }
    )*};
}
pub(crate) use on_both_protocols;

/// A broker, a service that listens to it, sensors, and a reader of `aggregates/#`.
pub struct Site {
    pub service: Service,
    pub sensors: Publisher,
    pub results: Subscriber,
    pub broker: Mosquitto,
}

impl Site {
    pub fn start(broker_settings: &str, protocol: &str, settings: &str) -> Self {
        let broker = Mosquitto::start(broker_settings);
        Self::around(Service::listening(broker.address, protocol, settings), broker)
    }

    /// See [`Service::start_under`].
    pub fn start_under(launcher: Vec<String>, settings: &str) -> Self {
        let broker = Mosquitto::start("");
        let service = Service::start_under(launcher, broker.address, "5", settings);
        service.wait_until_listening();
        Self::around(service, broker)
    }

    pub fn around(service: Service, broker: Mosquitto) -> Self {
        let results = Subscriber::connect(broker.address, "aggregates/#");
        Self { service, sensors: Publisher::connect(broker.address), results, broker }
    }

    /// Gives the broker one sample of the group `name` for each value.
    pub fn send(&mut self, name: &str, values: impl IntoIterator<Item = i64>) {
        for value in values {
            self.sensors.publish(&format!("sensors/{name}"), sample(name, value));
        }
        self.sensors.flush();
    }

    #[track_caller]
    pub fn results_so_far(&mut self) -> Vec<Received> {
        results_so_far(&mut self.sensors, "sensors/last", &self.results)
    }

    /// Waits until the service has taken all that was sent, but for no window to close. The config needs [`MARKER`].
    #[track_caller]
    pub fn catch_up(&mut self) -> Vec<Received> {
        results_so_far(&mut self.sensors, "marker", &self.results)
    }

    /// Shows that one more sample gives a result, and that nothing else has since the last look.
    #[track_caller]
    pub fn assert_works(&mut self) {
        self.send("probe", [1]);
        assert_eq!(counts(&self.results_so_far()), [("probe", 1)]);
    }
}
