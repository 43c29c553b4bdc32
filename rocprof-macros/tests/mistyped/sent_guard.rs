fn spawn(_: impl Future + Send) {}

fn main() {
    spawn(async {
        let _load = rocprof::scope!("load");
        async {}.await;
    });
}
