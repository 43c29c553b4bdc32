/// Opens a region, which lasts until the [`Scope`](crate::Scope) that it returns is dropped.
///
/// The name is a constant; [`Scope::named`](crate::Scope::named) takes one made at run time.
/// Arguments are integers, floats, `bool`s or text, and are evaluated only while recording.
///
/// ```
/// # use rocprof_markers::scope;
/// # let (batch, path) = (7, "train.bin");
/// let _load = scope!("load", batch = batch, file = path);
/// ```
#[macro_export]
macro_rules! scope {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__open!(Scope, Plain, $crate::__private::SiteName::Given($name) $(, $key = $value)*)
    };
    ($($other:tt)*) => {
        ::core::compile_error!(r#"expected `scope!("name")` or `scope!("name", key = value, ...)`"#)
    };
}

/// Records a named moment. It takes arguments as [`scope!`](crate::scope) does.
///
/// ```
/// # use rocprof_markers::mark;
/// mark!("checkpoint written", step = 400);
/// ```
#[macro_export]
macro_rules! mark {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        if $crate::__private::ENABLED && $crate::__private::is_recording() {
            $crate::__private::mark(
                $crate::__private::Name::Site($crate::__site!(Plain, $crate::__private::SiteName::Given($name))),
                $crate::__arguments!($($key = $value),*),
            );
        }
    };
    ($($other:tt)*) => {
        ::core::compile_error!(r#"expected `mark!("name")` or `mark!("name", key = value, ...)`"#)
    };
}

/// Adds a point to a named series. The value is evaluated only while recording.
///
/// ```
/// # use rocprof_markers::plot;
/// plot!("loss", 0.31);
/// ```
#[macro_export]
macro_rules! plot {
    ($name:expr, $value:expr $(,)?) => {
        if $crate::__private::ENABLED && $crate::__private::is_recording() {
            $crate::__private::plot(
                $crate::__private::Name::Site($crate::__site!(
                    Plain,
                    $crate::__private::SiteName::Given($name)
                )),
                $crate::__private::Number::to_f64(&$value),
            );
        }
    };
    ($($other:tt)*) => {
        ::core::compile_error!(r#"expected `plot!("name", value)`"#)
    };
}

/// Opens a `Scope` or a `Task`.
#[doc(hidden)]
#[macro_export]
macro_rules! __open {
    (Scope, $kind:ident, $name:expr) => {
        if $crate::__private::ENABLED {
            $crate::Scope::__at($crate::__site!($kind, $name))
        } else {
            $crate::Scope::__off()
        }
    };
    ($guard:ident, $kind:ident, $name:expr $(, $key:ident = $value:expr)*) => {
        if $crate::__private::ENABLED && $crate::__private::is_recording() {
            $crate::__private::$guard::__with(
                $crate::__site!($kind, $name),
                $crate::__arguments!($($key = $value),*),
            )
        } else {
            $crate::__private::$guard::__off()
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($kind:ident, $name:expr) => {{
        static __ROCPROF_SITE: $crate::__private::Site = $crate::__private::Site::new(
            $name,
            $crate::__private::SiteKind::$kind,
            ::core::file!(),
            ::core::line!(),
        );
        &__ROCPROF_SITE
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __arguments {
    ($($key:ident = $value:expr),*) => {
        &[$($crate::__private::Argument::new(
            const { $crate::__private::unraw(::core::stringify!($key)) },
            &$value,
        )),*]
    };
}
