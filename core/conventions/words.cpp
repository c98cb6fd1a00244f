#include "core/conventions/words.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

#include <algorithm>

namespace ckptview {

namespace {

bool isCapitalLetter(char c)
{
    return c >= 'A' && c <= 'Z';
}

bool isSmallLetter(char c)
{
    return c >= 'a' && c <= 'z';
}

bool isAnyLetter(char c)
{
    return isCapitalLetter(c) || isSmallLetter(c);
}

void addWordAndPieces(std::string_view run, std::vector<std::string>& words)
{
    words.push_back(lowered(run));
    std::size_t start = 0;
    for (std::size_t at = 1; at < run.size(); ++at) {
        // "EMAModel" parts before the capital that a small letter follows.
        if (isCapitalLetter(run[at])
            && (isSmallLetter(run[at - 1]) || (at + 1 < run.size() && isSmallLetter(run[at + 1])))) {
            words.push_back(lowered(run.substr(start, at - start)));
            start = at;
        }
    }
    if (start > 0) {
        words.push_back(lowered(run.substr(start)));
    }
}

bool hasLossWord(std::string_view name)
{
    return std::ranges::any_of(wordsIn(name), [](std::string_view word) {
        return word == "losses"
            || (word.ends_with("loss")
                && isOneOf(word.substr(0, word.size() - 4), {"", "train", "val", "valid", "test", "eval"}));
    });
}

} // namespace

std::vector<std::string> wordsIn(std::string_view text)
{
    std::vector<std::string> words;
    for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
        if (at < text.size() && isAnyLetter(text[at])) {
            continue;
        }
        if (at > start) {
            addWordAndPieces(text.substr(start, at - start), words);
        }
        start = at + 1;
    }
    return words;
}

bool hasWord(std::string_view text, std::initializer_list<std::string_view> words)
{
    return std::ranges::any_of(wordsIn(text), [&](const std::string& word) { return isOneOf(word, words); });
}

std::optional<std::uint64_t> numberAfterWord(std::string_view text, std::string_view word)
{
    for (auto at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        auto rest = text.substr(at + word.size());
        if (!rest.empty() && contains("_-=.", rest.substr(0, 1))) {
            rest.remove_prefix(1);
        }
        const auto number = parseUnsigned(rest.substr(0, rest.find_first_not_of("0123456789")));
        if (number && (at == 0 || !isAnyLetter(text[at - 1]))) {
            return number;
        }
    }
    return std::nullopt;
}

std::optional<std::uint64_t> shardNumber(std::string_view name)
{
    const auto at = name.rfind("-of-");
    return at == std::string_view::npos ? std::nullopt : parseUnsigned(lastPart(name.substr(0, at), '-'));
}

std::string withoutNumbers(std::string_view text)
{
    std::string result;
    for (const char c : text) {
        if (c < '0' || c > '9') {
            result += c;
        } else if (!result.ends_with('#')) {
            result += '#';
        }
    }
    return result;
}

std::string_view withoutNumberAtEnd(std::string_view name)
{
    return parseUnsigned(lastPart(name, '_')) ? beforeLast(name, '_') : name;
}

std::string_view withoutOutputIndex(std::string_view name)
{
    return name.ends_with(":0") ? beforeLast(name, ':') : name;
}

std::string withoutWrappers(std::string_view name)
{
    std::string result;
    for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
        const auto next = name.find('.', dot + 1);
        if (next != std::string_view::npos && isTerm(Term::AdapterWrapper, name.substr(0, next))) {
            dot = next;
        } else if (const auto part = name.substr(0, dot);
            !isTerm(Term::Wrapper, part) && !isTerm(Term::AdapterWrapper, part)) {
            result += name.substr(0, dot + 1);
        }
        name.remove_prefix(dot + 1);
    }
    return result.append(name);
}

bool namesAnEmbedding(std::string_view name)
{
    return hasWord(name,
               {"emb", "embs", "embed", "embeds", "embd", "embedding", "embeddings", "embedder", "wte", "wpe",
                   "shared", "tok", "token", "tokens", "table", "lookup", "codebook", "vocab"})
        || name.ends_with("relative_attention_bias.weight");
}

bool isLossName(std::string_view name)
{
    return hasLossWord(name) && !hasTerm(Term::NotALoss, name);
}

std::optional<bool> isLowerBetter(std::string_view name)
{
    // "top1_error" and "dice_loss" are to be lowered.
    if (hasLossWord(name) || hasTerm(Term::LowerIsBetter, name)) {
        return true;
    }
    if (hasTerm(Term::HigherIsBetter, name) || hasTerm(Term::AccuracyWord, name)
        || numberAfterWord(lowered(name), "f") == 1U || numberAfterWord(lowered(name), "r") == 2U) {
        return false;
    }
    return std::nullopt;
}

} // namespace ckptview
