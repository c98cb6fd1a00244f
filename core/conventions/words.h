#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// The runs of letters, in lower case. One in camel case is followed by its pieces: "bestLoss" gives
/// "bestloss", "best" and "loss". Names are matched by these and never by substring, since
/// "discriminator" holds "min".
std::vector<std::string> wordsIn(std::string_view text);
bool hasWord(std::string_view text, std::initializer_list<std::string_view> words);

/// The number that directly follows `word`, as 3 in "zero_pp_rank_3_mp" for "rank".
std::optional<std::uint64_t> numberAfterWord(std::string_view text, std::string_view word);
/// 2 for "model-00002-of-00005.safetensors".
std::optional<std::uint64_t> shardNumber(std::string_view name);
/// With "#" for each run of digits, so that the names of one series are equal.
std::string withoutNumbers(std::string_view text);

/// "dense" for "dense_2".
std::string_view withoutNumberAtEnd(std::string_view name);
/// Without the ":0" that TensorFlow ends a variable's name with.
std::string_view withoutOutputIndex(std::string_view name);

/// A tensor's name without the parts that wrappers add. The last part always stays.
std::string withoutWrappers(std::string_view name);

/// Whether a tensor's name is that of a table from which rows are looked up.
bool namesAnEmbedding(std::string_view name);

/// A loss that training should bring down, as against its best value so far or its scale.
bool isLossName(std::string_view name);
/// Whether a lower value of the metric is better; nothing if its name does not say.
std::optional<bool> isLowerBetter(std::string_view name);

} // namespace ckptview
