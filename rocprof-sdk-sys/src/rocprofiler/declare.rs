//! Macros that declare C items and list them, so that tests can check each against AMD's.

/// Declares `#[repr(C)]` structs, each preceded by its C name. Fields keep their C names.
macro_rules! structs {
    ($(
        $(#[$doc:meta])*
        $c_name:literal $visibility:vis struct $name:ident $(<$life:lifetime>)? {
            $($field:ident: $type:ty,)*
        }
    )*) => {
        $(
            $(#[$doc])*
            #[doc = concat!("\n\n`", $c_name, "`, whose documentation describes the fields.")]
            #[derive(Clone, Copy, Debug, Default)]
            #[repr(C)]
            #[non_exhaustive]
            #[allow(missing_docs)]
            $visibility struct $name $(<$life>)? {
                $($visibility $field: $type,)*
            }

            #[allow(dead_code, reason = "not every struct is shown")]
            impl $(<$life>)? $name $(<$life>)? {
                /// The name and value of each integer field.
                $visibility fn numbers(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                    let fields = [$((stringify!($field), Field::number(&self.$field)),)*];
                    fields.into_iter().filter_map(|(name, value)| Some((name, value?)))
                }
            }
        )*

        #[cfg(test)]
        pub(super) fn layouts() -> Vec<super::tests::Layout> {
            vec![$({
                let value = $name::default();
                super::tests::Layout {
                    rust_name: stringify!($name),
                    c_name: $c_name,
                    size: size_of::<$name>(),
                    fields: vec![$((
                        stringify!($field).trim_start_matches("r#"),
                        std::mem::offset_of!($name, $field),
                        size_of_val(&value.$field),
                    ),)*],
                }
            },)*]
        }
    };
}

/// Declares enumerators, each with its C name.
macro_rules! constants {
    ($($visibility:vis $name:ident = $value:literal as $c_name:literal;)*) => {
        $(
            #[doc = concat!("`", $c_name, "`.")]
            $visibility const $name: i32 = $value;
        )*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, i32)] = &[$(($c_name, $name),)*];
    };
}

/// Declares function-pointer types, each preceded by the name of its C function or typedef.
macro_rules! signatures {
    ($($c_name:literal $name:ident = fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        $(pub(super) type $name = unsafe extern "C" fn($($parameter),*) $(-> $result)?;)*

        #[cfg(test)]
        pub(super) fn signatures() -> Vec<super::tests::Signature> {
            vec![$(super::tests::Signature {
                rust_name: stringify!($name),
                c_name: $c_name,
                parameters: vec![$(size_of::<$parameter>()),*],
                result: size_of::<($($result,)?)>(),
            },)*]
        }
    };
}
