#include "core/analysis/survey.h"
#include "core/formats/json.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/numerics/tensor_reader.h"
#include "tests/support/command_line.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

using namespace ckptview;

/// Files with several models, by Keras's own account in facts.json.
class TestNetworks : public QObject {
    Q_OBJECT

    static std::string fileOf(const std::string& name) { return test::fixture("networks/" + name); }

    static SurveyPtr opened(const std::string& name, std::optional<std::string> model = {})
    {
        return surveyOf(openCheckpoint(fileOf(name)), {.model = std::move(model)});
    }

private Q_SLOTS:
    void aModelHasAllItsWeightsAndNoOthers()
    {
        const JsonDocument facts(test::contentsOf(fileOf("facts.json")));
        QCOMPARE(facts.root().size(), 5U);
        for (const auto& [file, models] : facts.root().members()) {
            for (const auto& [path, expected] : models.members()) {
                const auto survey = opened(file, path);
                const auto& model = survey->model();
                QCOMPARE(survey->totals.parameters, expected["parameters"].asCount("parameters"));
                QCOMPARE(model.tensors.size(), expected["sums"].size());
                for (std::size_t i = 0; i < model.tensors.size(); ++i) {
                    const auto parts = split(model.names[i], '.');
                    const auto sum =
                        expected["sums"]
                                [std::string(parts.at(parts.size() - 2)).append(".").append(parts.back())]
                                    .number();
                    const auto& array = survey->checkpoint->array(model.tensors[i]);
                    const auto values = TensorReader(array).readDoubles(0, array.elements);
                    QVERIFY2(std::abs(std::reduce(values.begin(), values.end()) - sum.value_or(NAN)) < 1e-5,
                        model.names[i].c_str());
                }
            }
        }
    }

    void anAverageIsNotCounted()
    {
        for (const auto& [file, parameters] : {std::pair("ema.index", 15U), std::pair("loss.index", 6U)}) {
            const auto survey = opened(file);
            QCOMPARE(survey->totals.parameters, parameters);
            QCOMPARE(survey->networks.size(), 2U);
            QVERIFY(survey->networks[1].isEma);
            QCOMPARE(survey->networks[1].names, survey->model().names);
        }
    }

    void theStepAndTheRateAreTheModelsOwn()
    {
        for (const auto& [model, steps] : {std::pair("generator", 4.0), std::pair("discriminator", 2.0)}) {
            const auto survey = opened("gan.index", model);
            QCOMPARE(survey->training.step.value.number(), std::optional(steps));
            QCOMPARE(survey->training.learningRate(), std::optional(1 / steps));
        }
    }

    void aStepIsTakenFromBesideTheModel()
    {
        const auto checkpoint = test::madeCheckpoint("{'d': {'step': 3, 'model': {'fc.weight': '@2'}}, "
                                                     "'g': {'step': 7, 'model': {'fc.weight': '@4'}}}");
        QCOMPARE(surveyOf(checkpoint)->training.step.value.number(), std::optional(7.0));
        QCOMPARE(
            surveyOf(checkpoint, {.model = "d/model"})->training.step.value.number(), std::optional(3.0));
    }

    void aChoiceByKeysSaysWhatItMayMiss()
    {
        QVERIFY(
            contains(joined(opened("gan.index", "generator/_functional")->warnings, " "), "may be missing"));
    }

    void shiftedLayerNumbersPairByOrder()
    {
        const auto result = test::runCli({"diff", fileOf("from_1.h5"), fileOf("from_2.h5")});
        QCOMPARE(result.status, 0);
        QVERIFY((result.output + result.errors).contains("paired by their order"));
    }
};

CKPTVIEW_TEST(TestNetworks)
#include "networks_test.moc"
