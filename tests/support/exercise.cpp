#include "tests/support/exercise.h"

#include "core/analysis/findings.h"
#include "core/io/error.h"
#include "core/weights/decoded_view.h"

namespace ckptview::test {

void exercise(const CheckpointPtr& checkpoint)
{
    if (const auto decoded = decodedView(checkpoint); decoded != checkpoint) {
        exercise(decoded);
    }
    checkpoint->root().toDatum(2000).text();

    // A few bytes can rightly describe a billion repeated values; reading them all would find nothing new.
    constexpr std::uint64_t kMostElements = 1 << 16;
    constexpr auto kMostTensors = tensorIdAt(200);
    Scan scan(checkpoint, {true, [&](TensorId id) {
                               return id < kMostTensors && checkpoint->array(id).elements <= kMostElements;
                           }});
    scan.run();
    const auto results = scan.results();
    for (TensorId id{}; id < std::min(checkpoint->tensorCount(), kMostTensors); ++id) {
        if (const auto& array = checkpoint->array(id);
            results->statistics[id] && array.elements <= kMostElements) {
            const auto count = std::min<std::uint64_t>(array.elements, 3);
            TensorReader(array).readData(array.elements - count, count);
        }
    }

    SurveyPtr survey;
    try {
        survey = surveyOf(checkpoint, {.view = checkpoint->decoding.stored ? View::Decoded : View::Stored});
    } catch (const Error&) {
        return; // Such as a trace whose records are damaged.
    }
    findingsOf(*survey, results.get());
    coverageOf(*survey, results.get());
}

} // namespace ckptview::test
