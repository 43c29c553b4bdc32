//! The floating-point operations of PyTorch's matrix products, convolutions and attention.
//!
//! A multiply-add counts as two. Each number in a formula is the position of one of the operator's
//! inputs. If anything that a formula needs was not recorded, there is no result.

use rocprof_core::model::{Site, SiteKind};

use crate::operator_inputs::{OperatorInputs, inside_brackets, items, numbers};

#[derive(Clone, Copy, Debug)]
pub(super) enum Formula {
    /// The product of this input and the next.
    Product(usize),
    /// The product of the first input and the transpose of the second.
    Linear,
    /// The positions of the stride, the padding and the dilation.
    Convolution([usize; 3]),
    TransposedConvolution,
    /// A convolution whose input 6 says whether it is transposed.
    EitherConvolution,
    ConvolutionBackward,
    Attention(Attention),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Attention {
    /// The key and the value follow it.
    query: usize,
    /// Whether shapes are `[batch, sequence, heads, size]`, not `[batch, heads, sequence, size]`.
    is_sequence_first: bool,
    is_causal: usize,
    /// The size of a sliding window, which older versions of PyTorch lack.
    window: Option<usize>,
    is_backward: bool,
}

impl Formula {
    pub(super) fn of(site: &Site) -> Option<Self> {
        match (
            site.kind,
            Self::of_operator(site.name.strip_prefix("aten::")?)?,
        ) {
            (SiteKind::Operator, formula) => Some(formula),
            (SiteKind::Backward, Self::Attention(forward)) if !forward.is_backward => {
                Some(Self::Attention(Attention {
                    is_backward: true,
                    ..forward
                }))
            }
            // Their work depends on which inputs need a gradient. The operators inside tell.
            _ => None,
        }
    }

    fn of_operator(name: &str) -> Option<Self> {
        let attention = |is_causal, window: Option<usize>| {
            let is_backward = name.ends_with("_backward");
            Self::Attention(Attention {
                query: usize::from(is_backward),
                // Only the operators with that layout have a window.
                is_sequence_first: window.is_some(),
                is_causal,
                window,
                is_backward,
            })
        };
        Some(match name {
            "mm" | "bmm" | "mv" | "matmul" | "_scaled_mm" => Self::Product(0),
            "addmm" | "addmm_" | "baddbmm" | "baddbmm_" | "addmv" | "addmv_" => Self::Product(1),
            "_addmm_activation" => Self::Product(1),
            "linear" => Self::Linear,
            "convolution" | "_convolution" => Self::EitherConvolution,
            "conv1d" | "conv2d" | "conv3d" => Self::Convolution([3, 4, 5]),
            "cudnn_convolution" => Self::Convolution([3, 2, 4]),
            "miopen_convolution" | "miopen_depthwise_convolution" | "mkldnn_convolution" => {
                Self::Convolution([4, 3, 5])
            }
            "_conv_depthwise2d" | "conv_depthwise3d" => Self::Convolution([4, 5, 6]),
            "cudnn_convolution_transpose" | "miopen_convolution_transpose" => {
                Self::TransposedConvolution
            }
            "convolution_backward" => Self::ConvolutionBackward,
            "scaled_dot_product_attention" => attention(5, None),
            "_scaled_dot_product_flash_attention" => attention(4, None),
            "_scaled_dot_product_flash_attention_backward" => attention(11, None),
            "_scaled_dot_product_flash_attention_for_cpu" => attention(4, None),
            "_scaled_dot_product_flash_attention_for_cpu_backward" => attention(7, None),
            "_scaled_dot_product_efficient_attention" => attention(6, None),
            "_scaled_dot_product_efficient_attention_backward" => attention(11, None),
            "_scaled_dot_product_cudnn_attention" => attention(6, None),
            "_scaled_dot_product_cudnn_attention_backward" => attention(14, None),
            "_cudnn_attention_forward" => attention(10, None),
            "_cudnn_attention_backward" => attention(14, None),
            "_flash_attention_forward" => attention(8, Some(11)),
            "_flash_attention_backward" => attention(11, Some(15)),
            "_efficient_attention_forward" => attention(9, Some(13)),
            "_efficient_attention_backward" => attention(14, Some(18)),
            _ => return None,
        })
    }

    pub(super) fn flops(self, inputs: OperatorInputs<'_>) -> Option<u64> {
        if inputs.types.contains("complex") {
            return None;
        }
        let shape = |input| inputs.shape(input);
        let multiply_adds = match self {
            Self::Product(left) => matrix_product(&shape(left)?, &shape(left + 1)?),
            Self::Linear => {
                let mut weight = shape(1)?;
                weight.reverse();
                matrix_product(&shape(0)?, &weight)
            }
            Self::Convolution(positions) => convolution(inputs, positions),
            Self::EitherConvolution if !flag(inputs.value(6)?)? => convolution(inputs, [3, 4, 5]),
            Self::EitherConvolution | Self::TransposedConvolution => {
                filter_applied(&shape(1)?, &shape(0)?)
            }
            Self::ConvolutionBackward => convolution_backward(inputs),
            Self::Attention(attention) => attention.multiply_adds(inputs),
        };
        multiply_adds?.checked_mul(2).filter(|&flops| flops > 0)
    }
}

fn flag(value: &str) -> Option<bool> {
    match value {
        "True" | "true" | "1" => Some(true),
        "False" | "false" | "0" => Some(false),
        _ => None,
    }
}

fn product(factors: impl IntoIterator<Item = u64>) -> Option<u64> {
    factors.into_iter().try_fold(1, u64::checked_mul)
}

/// By the rules of `torch.matmul`: either may be a vector, and batches are broadcast.
fn matrix_product(left: &[u64], right: &[u64]) -> Option<u64> {
    let (left_batch, rows, inner) = match *left {
        [ref batch @ .., rows, inner] => (batch, rows, inner),
        _ => (&[][..], 1, *left.first()?),
    };
    let (right_batch, right_inner, columns) = match *right {
        [ref batch @ .., inner, columns] => (batch, inner, columns),
        _ => (&[][..], *right.first()?, 1),
    };
    let size = |batch: &[u64], axis| batch.iter().rev().nth(axis).copied().filter(|&it| it != 1);
    let batch = (0..left_batch.len().max(right_batch.len()))
        .filter_map(|axis| size(left_batch, axis).or(size(right_batch, axis)));
    product(batch.chain([rows, inner, columns])).filter(|_| inner == right_inner)
}

/// Every weight is used once at each position of `image`, which is `[batch, channels, sizes..]`.
fn filter_applied(weight: &[u64], image: &[u64]) -> Option<u64> {
    let positions = image.get(2..)?.iter().chain(&image[..1]);
    product(positions.chain(weight).copied()).filter(|_| weight.len() == image.len())
}

fn convolution(inputs: OperatorInputs<'_>, positions: [usize; 3]) -> Option<u64> {
    let (mut image, weight) = (inputs.shape(0)?, inputs.shape(1)?);
    let lists = positions.map(|input| numbers(inputs.value(input)?));
    for (axis, size) in image.iter_mut().skip(2).enumerate() {
        // One number stands for every axis.
        let [stride, padding, dilation] = lists.each_ref().map(|list| match list.as_deref()? {
            &[only] => Some(only),
            list => list.get(axis).copied(),
        });
        let reach = dilation?.checked_mul(weight.get(axis + 2)?.checked_sub(1)?)?;
        let padded = size.checked_add(padding?.checked_mul(2)?)?;
        *size = (padded.checked_sub(reach)?.checked_sub(1)?).checked_div(stride?)? + 1;
    }
    filter_applied(&weight, &image)
}

/// The gradients of the input and of the weight each cost as much as the forward pass.
fn convolution_backward(inputs: OperatorInputs<'_>) -> Option<u64> {
    let image = inputs.shape(usize::from(flag(inputs.value(7)?)?))?;
    let mut wanted = items(inside_brackets(inputs.value(10)?)?).map(flag);
    let gradients = u64::from(wanted.next()??) + u64::from(wanted.next()??);
    filter_applied(&inputs.shape(2)?, &image)?.checked_mul(gradients)
}

impl Attention {
    /// As FlashAttention counts: a causal mask halves the work, and the backward pass has five
    /// products where the forward pass has two.
    fn multiply_adds(self, inputs: OperatorInputs<'_>) -> Option<u64> {
        let shape = |input| {
            let mut shape = <[u64; 4]>::try_from(inputs.shape(input)?).ok()?;
            if self.is_sequence_first {
                shape.swap(1, 2);
            }
            Some(shape)
        };
        let [batch, heads, queries, key_size] = shape(self.query)?;
        let [_, _, keys, value_size] = shape(self.query + 2)?;
        let is_causal = flag(inputs.value(self.is_causal)?)?;
        let window = self.window.and_then(|input| inputs.value(input));
        let has_window = window.is_some_and(|size| size.parse::<u64>().is_ok());
        if has_window || (is_causal && queries != keys) {
            return None;
        }
        let (key_products, value_products) = if self.is_backward { (3, 2) } else { (1, 1) };
        let sizes = (key_size.checked_mul(key_products)?)
            .checked_add(value_size.checked_mul(value_products)?)?;
        Some(product([batch, heads, queries, keys, sizes])? >> u8::from(is_causal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flops(name: &str, shapes: &str, values: &str) -> Option<u64> {
        let formula = Formula::of(&Site::new(format!("aten::{name}"), SiteKind::Operator))?;
        formula.flops(OperatorInputs {
            shapes,
            types: "",
            values,
        })
    }

    #[test]
    fn products_follow_the_rules_of_matmul() {
        assert_eq!(flops("mm", "[[2, 3], [3, 5]]", ""), Some(60));
        assert_eq!(flops("addmm", "[[5], [2, 3], [3, 5], []]", ""), Some(60));
        assert_eq!(flops("linear", "[[7, 2, 3], [5, 3], []]", ""), Some(420));
        assert_eq!(flops("matmul", "[[7,1,2,3],[4,3,5]]", ""), Some(1680));
        assert_eq!(flops("mv", "[[2, 3], [3]]", ""), Some(12));
        let huge = "[[4294967296, 4294967296], [4294967296, 2]]";
        for unusable in ["", "[[2, 3], [4, 5]]", "[[], []]", "[[2, 3], [3, 5", huge] {
            assert_eq!(flops("mm", unusable, ""), None, "{unusable}");
        }
    }

    #[test]
    fn a_convolution_needs_its_stride() {
        // ResNet's first layer has 118,013,952 multiply-adds for an image.
        let (shapes, forward) = ("[[1, 3, 224, 224], [64, 3, 7, 7], []]", Some(236_027_904));
        let values = ", , , [2, 2], [3, 3], [1, 1], False, [0, 0], 1";
        assert_eq!(flops("convolution", shapes, values), forward);
        let quoted = r#"["", "", "[3, 3]", "[2]", "[1, 1]", "1"]"#;
        assert_eq!(flops("cudnn_convolution", shapes, quoted), forward);
        assert_eq!(flops("convolution", shapes, ""), None);

        let shapes = "[[1, 64, 112, 112], [1, 3, 224, 224], [64, 3, 7, 7]]";
        let values = ",,, [0], [2, 2], [3, 3], [1, 1], False, [0, 0], 1, [False, True, True]";
        assert_eq!(flops("convolution_backward", shapes, values), forward);
    }

    #[test]
    fn attention_needs_its_mask() {
        let shapes = "[[2, 10, 3, 8], [2, 10, 3, 8], [2, 10, 3, 8]]";
        let forward = |values| flops("_flash_attention_forward", shapes, values);
        assert_eq!(forward(",,,,, 10, 10, 0., False"), Some(19_200));
        assert_eq!(forward(",,,,, 10, 10, 0., True, False, , -1"), Some(9_600));
        assert_eq!(forward(",,,,, 10, 10, 0., True, False, , 4"), None);
        assert_eq!(forward(""), None);
    }
}
