#include "ui/palette_search.h"

#include "core/io/cancel.h"
#include "core/io/text.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/session.h"

#include <QDir>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr std::size_t kMostOfAKind = 40;

/// Lower is better: a word counts 0 where it stands whole, 1 where it starts one and 2 inside one.
std::optional<int> misfitOf(std::string_view text, const std::vector<std::string_view>& words)
{
    if (!std::ranges::all_of(words, [&](std::string_view word) { return containsFolded(text, word); })) {
        return std::nullopt;
    }
    const auto lower = lowered(text);
    const auto isBreak = [&](std::size_t at) {
        return at == 0 || at == lower.size() || std::isalnum(static_cast<unsigned char>(lower[at - 1])) == 0
            || std::isalnum(static_cast<unsigned char>(lower[at])) == 0;
    };
    int misfit = 0;
    for (const auto word : words) {
        int best = 2;
        for (auto at = lower.find(word); at != std::string::npos && best > 0; at = lower.find(word, at + 1)) {
            best = std::min(best, !isBreak(at) ? 2 : isBreak(at + word.size()) ? 0 : 1);
        }
        misfit += best;
    }
    return misfit;
}

struct PaletteHit {
    int misfit;
    std::string_view text;
    std::size_t source;
    std::size_t item;
};

/// Returns how many were dropped.
std::size_t keepBest(std::vector<PaletteHit>& hits)
{
    const auto kept = std::min(hits.size(), kMostOfAKind);
    std::ranges::partial_sort(
        hits, hits.begin() + static_cast<std::ptrdiff_t>(kept), [](const PaletteHit& a, const PaletteHit& b) {
            return std::tie(a.misfit, a.source) != std::tie(b.misfit, b.source)
                ? std::tie(a.misfit, a.source) < std::tie(b.misfit, b.source)
                : naturalLess(a.text, b.text);
        });
    const auto dropped = hits.size() - kept;
    hits.resize(kept);
    return dropped;
}

using RankedDestinations = std::vector<std::pair<int, Destination>>;

std::size_t findEntries(
    const Destinations& all, const std::vector<std::string_view>& words, RankedDestinations& found)
{
    std::vector<PaletteHit> hits;
    std::unordered_set<std::string_view> seen;
    for (std::size_t source = 0; source < all.entries.size(); ++source) {
        for (std::size_t item = 0; item < all.entries[source]->size(); ++item) {
            throwIfCancelled();
            const auto& entry = (*all.entries[source])[item];
            if (const auto misfit = misfitOf(entry.name, words); misfit && seen.insert(entry.path).second) {
                // Doubled, so that a run comes before its own checkpoints.
                hits.push_back({2 * *misfit + (entry.kind == PlaceEntry::Kind::Checkpoint ? 1 : 0),
                    entry.name, source, item});
            }
        }
    }
    const auto dropped = keepBest(hits);
    for (const auto& hit : hits) {
        const auto& entry = (*all.entries[hit.source])[hit.item];
        const bool isRun = entry.kind != PlaceEntry::Kind::Checkpoint;
        found.emplace_back(hit.misfit / 2,
            Destination{isRun ? Glyph::Run : Glyph::Checkpoint, oneLine(lastPart(entry.name, '/')),
                oneLine(beforeLast(entry.name, '/')), isRun ? "Run" : "Checkpoint",
                [open = all.open, path = fromPath(entry.path)] { open(path); }});
    }
    return dropped;
}

std::size_t findTensors(
    const Destinations& all, const std::vector<std::string_view>& words, RankedDestinations& found)
{
    std::vector<PaletteHit> hits;
    for (std::size_t source = 0; source < all.tensors.size(); ++source) {
        const auto& tensors = all.tensors[source].survey->checkpoint->tensors;
        for (std::size_t item = 0; item < tensors.size(); ++item) {
            throwIfCancelled();
            if (const auto misfit = misfitOf(tensors[item].path, words)) {
                hits.push_back({*misfit, tensors[item].path, source, item});
            }
        }
    }
    const auto dropped = keepBest(hits);
    for (const auto& hit : hits) {
        const auto& source = all.tensors[hit.source];
        const auto& array = *source.survey->checkpoint->tensors[hit.item].array;
        found.emplace_back(hit.misfit,
            Destination{Glyph::Tensor, oneLine(hit.text), source.tab,
                qs(array.shapeKnown ? shapeText(array.shape) : ""),
                [select = source.select, path = qs(hit.text)] { select(path); }});
    }
    return dropped;
}

} // namespace

std::vector<Destination> searchDestinations(const Destinations& all, const QString& words)
{
    const auto typed = words.trimmed();
    if (typed.isEmpty()) {
        return all.listed;
    }
    const auto lower = lowered(typed.simplified().toStdString());
    const auto each = split(lower, ' ');
    RankedDestinations ranked;
    for (const auto& listed : all.listed) {
        if (const auto misfit = misfitOf((listed.text + " " + listed.place).toStdString(), each)) {
            ranked.emplace_back(*misfit, listed);
        }
    }
    auto dropped = findEntries(all, each, ranked);
    dropped += findTensors(all, each, ranked);
    std::ranges::stable_sort(ranked, {}, &RankedDestinations::value_type::first);
    std::vector<Destination> found;
    for (auto& hit : ranked) {
        found.push_back(std::move(hit.second));
    }
    // ONNX names start with a slash too, so a path comes after them.
    if ((QDir::isAbsolutePath(typed) && !typed.startsWith(':')) || typed.startsWith("~/")) {
        const auto path =
            typed.startsWith('~') ? QDir::homePath() + typed.mid(1) : QDir::fromNativeSeparators(typed);
        const bool hasTensors = std::ranges::find(found, Glyph::Tensor, &Destination::glyph) != found.end();
        found.insert(hasTensors ? found.end() : found.begin(),
            {Glyph::Folder, typed, {}, "Open this path", [open = all.open, path] { open(path); }});
    }
    if (looksLikeAddress(typed)) {
        found.insert(found.begin(),
            {Glyph::Globe, typed, {}, "Open this address", [open = all.openTyped, typed] { open(typed); }});
    }
    if (dropped > 0) {
        found.push_back({.text = qs(withCommas(dropped)) + " more; type more words."});
    }
    return found;
}

} // namespace ckptview::ui
