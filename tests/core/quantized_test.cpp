#include "core/analysis/findings.h"
#include "core/convert/plan.h"
#include "core/formats/json.h"
#include "core/layouts/opening.h"
#include "core/model/small_float.h"
#include "core/numerics/decode.h"
#include "core/numerics/difference.h"
#include "core/numerics/views.h"
#include "core/weights/decoded_view.h"
#include "tests/support/command_line.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>
#include <hwy/targets.h>

using namespace ckptview;
using namespace ckptview::test;

/// Quantized layers against what their own libraries make of them.
class TestQuantized : public QObject {
    Q_OBJECT

    const CheckpointPtr m_expected = openCheckpoint(fixture("quantized/values.safetensors"));

    static std::vector<double> allOf(const Array& array)
    {
        return TensorReader(array).readDoubles(0, array.elements);
    }

    void addSchemes()
    {
        QTest::addColumn<std::string>("name");
        for (const auto& tensor : m_expected->tensors) {
            QTest::newRow(tensor.path.c_str()) << tensor.path;
        }
    }

    /// Tensors as for madeCheckpoint, beside a config with this `quantization_config`.
    static SurveyPtr surveyWith(const QString& tensors, QString settings, View view = View::Decoded)
    {
        const auto checkpoint = madeCheckpoint("{" + tensors + "}");
        if (!settings.isEmpty()) {
            const auto config =
                R"({"quantization_config": {)" + settings.replace('\'', '"').toStdString() + "}}";
            checkpoint->addPart({.name = "config.json",
                .role = PartRole::Config,
                .key = "config",
                .root = parseJson(config, checkpoint->values)});
        }
        return surveyOf(checkpoint, {.view = view});
    }

    /// The warnings and errors.
    static QString troubleIn(const Survey& survey)
    {
        Scan scan(survey.checkpoint, checkingOptions(survey));
        scan.run();
        auto findings = findingsOf(survey, scan.results().get());
        std::erase_if(findings, [](const Finding& finding) { return finding.severity() == Severity::Note; });
        return spaced(findings, [](const Finding& finding) {
            return std::string(kindOf(finding.code).code) + ": " + finding.seen;
        });
    }

private slots:
    void cleanup() { hwy::SetSupportedTargetsForTest(0); }

    void aLayerIsTheWeightThatItsLibraryComputes_data() { addSchemes(); }
    void aLayerIsTheWeightThatItsLibraryComputes()
    {
        QFETCH(std::string, name);
        const auto& expected = m_expected->array(*m_expected->find(name));
        const auto survey = surveyOf(openCheckpoint(fixture("quantized/" + name)));
        QCOMPARE(survey->model().tensors.size(), 1U);
        const auto& weight = survey->checkpoint->array(survey->model().tensors.front());
        QCOMPARE(weight.shape, expected.shape);
        QCOMPARE(survey->totals.parameters, expected.elements);
        QCOMPARE(troubleIn(*survey), "");
        QVERIFY(!survey->memory.trainingBytes);

        // compressed-tensors gives its 4-bit floats as bfloat16.
        const Tolerance tolerance{.atol = 1e-7, .rtol = name == "ct_nvfp4" ? 0x1p-6 : 1e-6};
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            QVERIFY2(
                differenceOf(TensorReader(expected), TensorReader(weight), 0, expected.elements, tolerance)
                    .isClose,
                hwy::TargetName(target));
        }

        const auto stored = inView(survey, View::Stored);
        std::uint64_t partBytes = 0;
        for (TensorId id{}; id < stored->checkpoint->tensorCount(); ++id) {
            partBytes += stored->facts[id].partOf != nullptr ? stored->checkpoint->array(id).sizeBytes : 0;
        }
        QCOMPARE(survey->quantization.at(0).sizeBytes, partBytes);
        QCOMPARE(stored->quantization.at(0).elements, expected.elements);
    }

    void everyRunAndViewOfItAgrees_data() { addSchemes(); }
    void everyRunAndViewOfItAgrees()
    {
        QFETCH(std::string, name);
        const auto survey = surveyOf(openCheckpoint(fixture("quantized/" + name)));
        const auto& weight = survey->checkpoint->array(survey->model().tensors.front());
        const auto whole = allOf(weight);
        for (std::uint64_t first = 1; first < whole.size(); first += 37) {
            for (const std::uint64_t length : {1, 11, 150}) {
                const auto run = std::span(whole).subspan(first, std::min(length, whole.size() - first));
                QVERIFY(std::ranges::equal(TensorReader(weight).readDoubles(first, run.size()), run));
            }
        }
        const auto plain = arrayOf(DType::Float64, whole, weight.shape);
        auto extent = weight.shape;
        std::ranges::for_each(extent, [](std::uint64_t& size) { --size; });
        const Shape origin(extent.size(), 1);
        QCOMPARE(allOf(subArray(weight, origin, extent)), allOf(subArray(plain, origin, extent)));
        QCOMPARE(allOf(reshaped(weight, {weight.elements})), whole);
        QCOMPARE(allOf(inStorageOrder(weight)), allOf(permuted(plain, storageOrderOf(weight))));
    }

    /// The fixtures are too small for strips and tiles, which single rows do not go through.
    void aLargeLayerIsItsRowsTogether()
    {
        const QString words = " int32 = 305419896 -1698898192 19088743 -559038737 7 1985229328 -2";
        for (const auto& layer : {"'l.qweight': '@65x520" + words + "', 'l.qzeros': '@5x65" + words
                     + "', 'l.scales': '@5x520', 'l.g_idx': '@520 int32 = 3 0 4 4 1 2 0'",
                 "'l.qweight': '@520x65" + words + "', 'l.qzeros': '@5x65" + words
                     + "', 'l.scales': '@5x520'"}) {
            const auto survey = surveyWith(layer, "");
            const auto& weight = survey->checkpoint->array(TensorId{});
            QCOMPARE(weight.shape, (Shape{520, 520}));
            const auto whole = allOf(weight);
            const auto stored = inStorageOrder(weight);
            for (std::uint64_t input = 0; input < 520; ++input) {
                const auto column = TensorReader(stored).readDoubles(input * 520, 520);
                for (std::size_t output = 0; output < 520; ++output) {
                    QCOMPARE(whole[output * 520 + input], column[output]);
                }
            }
        }
    }

    void everyByteWidensAsItsTypeSays()
    {
        std::array<std::byte, 259> bytes{};
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            bytes.at(i) = static_cast<std::byte>(i + 126);
        }
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            for (const auto dtype : {DType::Float8E4M3, DType::Float8E5M2}) {
                std::array<float, bytes.size()> values{};
                toFloats(dtype, bytes.data(), bytes.size(), values.data());
                for (std::size_t i = 0; i < bytes.size(); ++i) {
                    QVERIFY(Real{values.at(i)}
                        == Real{decodeSmallFloat(dtype, std::to_integer<unsigned>(bytes.at(i)))});
                }
            }
        }
    }

    void whatCannotBeDecodedIsSaidAndHasNoValues_data()
    {
        QTest::addColumn<QString>("tensors");
        QTest::addColumn<QString>("settings");
        QTest::addColumn<QString>("words");
        const QString fp8 = "'l.weight': '@4x8 float8_e4m3fn'";
        const QString gptq = "'l.qweight': '@2x8 int32', 'l.qzeros': '@2x1 int32'";
        const QString awq = "'l.qweight': '@16x1 int32', 'l.qzeros': '@2x1 int32', 'l.scales': '@2x8'";
        const QString mlx = "'l.weight': '@2x8 uint32', 'l.scales': '@2x2', 'l.biases': '@2x2'";
        const QString blocks = "'quant_method': 'fp8', 'weight_block_size': [2, 4]";
        QTest::newRow("no scale") << fp8 << blocks
                                  << "unreadable: l.weight cannot be read: its scales are missing";
        QTest::newRow("no scale, unlike its neighbour")
            << fp8 + ", 'm.weight': '@4x8 float8_e4m3fn', 'm.weight_scale': '@1'" << ""
            << "scales are missing";
        QTest::newRow("other blocks than the config's")
            << fp8 + ", 'l.weight_scale_inv': '@1x2'" << blocks << "one for each 2 by 4";
        QTest::newRow("a grid that does not fit")
            << fp8 + ", 'l.weight_scale': '@3x1'" << "" << "weight_scale is float32 [3, 1]";
        QTest::newRow("a lost scale")
            << fp8 + ", 'l.weight_scale': '@1 lost'" << "" << "truncated: l.weight is lost";
        QTest::newRow("GPTQ without scales") << gptq << "" << "tensor scales is missing";
        QTest::newRow("GPTQ with too few")
            << gptq + ", 'l.scales': '@1x8'" << "" << "1 by 8, expected 2 by 8";
        QTest::newRow("a group that is none")
            << gptq + ", 'l.scales': '@2x8', 'l.g_idx': '@16 int32'" << "" << "names group 2";
        QTest::newRow("act-order without its index")
            << gptq + ", 'l.scales': '@2x8'" << "'quant_method': 'gptq', 'desc_act': true"
            << "g_idx is missing";
        QTest::newRow("AWQ's gemv") << awq << "'quant_method': 'awq', 'version': 'GEMV'"
                                    << "partly_checked: Not all weights are decoded: AWQ's gemv";
        QTest::newRow("a method with the same names")
            << awq << "'quant_method': 'quark'" << "method \"quark\" is not decoded";
        QTest::newRow("MLX without a config") << mlx << "" << "no config.json";
        QTest::newRow("MLX with other groups")
            << mlx << "'bits': 4, 'group_size': 64" << "2 by 2, expected 2 by 1";
        QTest::newRow("NVFP4 without its global scale")
            << "'l.weight_packed': '@2x8 uint8', 'l.weight_scale': '@2x1 float8_e4m3fn'" << ""
            << "weight_global_scale is missing";
        QTest::newRow("NF4 without its state")
            << "'l.weight': '@32x1 bfloat16', 'l.weight.absmax': '@1', 'l.weight.quant_map': '@16'" << ""
            << "bitsandbytes__nf4 is missing";
        QTest::newRow("tiled int8")
            << "'l.weight': '@2x8 int8', 'l.SCB': '@2', 'l.weight_format': '@1 uint8 = 2'" << "" << "tiled";
    }
    void whatCannotBeDecodedIsSaidAndHasNoValues()
    {
        QFETCH(QString, tensors);
        QFETCH(QString, settings);
        QFETCH(QString, words);
        const auto survey = surveyWith(tensors, settings);
        VERIFY_CONTAINS(troubleIn(*survey), words);
        QVERIFY(
            !errorOf([&] { allOf(survey->checkpoint->array(findTensor(*survey, "l.weight"))); }).isEmpty());
    }

    void anUnknownMethodIsNotConvertedAsIfPlain()
    {
        const auto survey =
            surveyWith("'l.codes': '@4x2x2 int8', 'l.codebooks': '@2x8'", "'quant_method': 'aqlm'");
        VERIFY_CONTAINS(troubleIn(*survey), "\"aqlm\"");
        QVERIFY(!survey->memory.trainingBytes);
        QVERIFY(!planConversion(survey, {}).problems.empty());
        QVERIFY(planConversion(inView(survey, View::Stored), {}).problems.empty());
    }

    void float8OfAnUnknownMethodIsNeverCast()
    {
        const auto stored = surveyWith("'l.weight._data': '@4x8 float8_e4m3fn', 'l.weight._scale': '@4x1'",
            "'quant_method': 'quanto'", View::Stored);
        VERIFY_CONTAINS(spaced(planConversion(stored, {.dtype = DType::BFloat16}).problems, &Problem::text),
            "\"quanto\" is not decoded");
    }

    void aConv1DHasThePlainModelsShape()
    {
        const auto plain = openCheckpoint(fixture("quantized/gpt2"));
        const auto decoded = decodedView(openCheckpoint(fixture("quantized/gpt2_nf4")));
        QCOMPARE(decoded->tensors.size(), plain->tensors.size());
        for (const auto& [path, keyStart, tiedTo, array] : decoded->tensors) {
            const auto& source = plain->array(*plain->find(path));
            QCOMPARE(array->shape, source.shape);
            // NF4 errs by about a tenth, and a transposed square by the root of two.
            QVERIFY(differenceOf(TensorReader(source), TensorReader(*array), 0, source.elements)
                        .relativeL2()
                        .value_or(0)
                < 0.15);
        }
    }

    void namesakesArePlain()
    {
        const auto checkpoint =
            madeCheckpoint("{'a.weight': '@4x8', 'a.weight_scale': '@4x1', 'b.weight': '@4x8 float16', "
                           "'b.scales': '@4x1', 'c.weight': '@4x8 float8_e4m3fn', 'n_blocks': '@1 int64'}");
        QCOMPARE(decodedView(checkpoint), checkpoint);
        QCOMPARE(troubleIn(*surveyOf(checkpoint)), "");
    }

    void aNanAmongTheScalesIsAnErrorAndAmongTheCodesIsNone()
    {
        VERIFY_CONTAINS(
            troubleIn(*surveyWith("'l.weight': '@2x8 int8', 'l.weight_scale': '@2x1 = 1 nan'", "")),
            "non_finite: l.weight holds 8 NaN");
        VERIFY_CONTAINS(
            troubleIn(*surveyWith(
                "'l.weight': '@2x8 int8', 'l.weight_scale': '@1', 'l.input_scale': '@1 = nan'", "")),
            "non_finite: l.input_scale");
        const auto stored =
            surveyOf(openCheckpoint(fixture("quantized/nf4_as_bfloat16")), {.view = View::Stored});
        QVERIFY(std::ranges::any_of(allOf(stored->checkpoint->array(findTensor(*stored, "layer.weight"))),
            [](double value) { return std::isnan(value); }));
        QVERIFY(!troubleIn(*stored).contains("non_finite"));
    }

    void tiesSurviveDecoding()
    {
        const auto survey = surveyWith(
            "'a.weight': '@2x8 int8 #w', 'a.weight_scale': '@2x1 #s', 'b.weight': '@2x8 int8 #w', "
            "'b.weight_scale': '@2x1 #s', "
            "'c.weight': '@2x8 int8 #w', 'c.weight_scale': '@2x1', 'd.bias': '@3 #b', 'e.bias': '@3 #b'",
            "");
        QCOMPARE(survey->totals.parameters, 16U + 16U + 3U);
        QCOMPARE(
            survey->checkpoint->tensors[findTensor(*survey, "e.bias")].tiedTo, findTensor(*survey, "d.bias"));
    }

    void aDistributedHeadCountsOnceIfTheConfigTiesIt()
    {
        for (const bool isTied : {true, false}) {
            const auto checkpoint =
                madeCheckpoint("{'model.embed_tokens.weight': '@5x2', 'lm_head.weight': '@5x2'}");
            const auto config =
                parseJson(isTied ? R"({"tie_word_embeddings": true})" : R"({"tie_word_embeddings": false})",
                    checkpoint->values);
            checkpoint->addPart(
                {.name = "config.json", .role = PartRole::Config, .key = "config", .root = config});
            QCOMPARE(surveyOf(checkpoint)->totals.parameters, 20U);
            const Format distributed{.joinsRanks = true};
            checkpoint->parts.front().format = &distributed;
            QCOMPARE(surveyOf(checkpoint)->totals.parameters, isTied ? 10U : 20U);
        }
    }

    void aCastNeverPartsCodesFromTheirScales()
    {
        const ScratchFolder scratch;
        const auto castTo32 = [&](const std::string& name) {
            const auto out = scratch.path(name + ".safetensors");
            runCli({"convert", fixture("quantized/" + name), out, "--dtype", "float32"});
            return openCheckpoint(out);
        };
        for (const std::string name : {"fp8_cut_blocks", "nf4_as_bfloat16"}) {
            const auto written = castTo32(name);
            QCOMPARE(written->tensors.size(), 1U);
            QVERIFY(haveEqualValues(written->array(TensorId{}), m_expected->array(*m_expected->find(name))));
        }
        QCOMPARE(tensorsIn(castTo32("awq")->path), tensorsIn(fixture("quantized/awq")));
    }

    void theDescriptionOfCodesGoesWithThem()
    {
        const ScratchFolder scratch;
        const auto output = scratch.path("out.safetensors");
        for (const std::string view : {"--stored", "--decoded"}) {
            QCOMPARE(
                runCli({"convert", fixture("quantized/ao_flattened"), output, view, "--force"}).status, 0);
            QCOMPARE(openCheckpoint(output)->metadata.size(), view == "--stored" ? 3U : 1U);
        }
    }

    void eachCommandHasItsViewAndTheOther()
    {
        const auto awq = fixture("quantized/awq");
        const auto file = infoOn(awq);
        QCOMPARE(file["model"]["parameters"].toInt(), 64 * 32);
        // Four bits a code, and 4 + 16 for each group of 16.
        QCOMPARE(file["quantization"][0]["bits_per_weight"].toDouble(), 5.25);
        QCOMPARE(runCli({"info", awq, "--stored", "--json"})
                     .json()["files"]
                     .toArray()
                     .at(0)["model"]["tensors"]
                     .toInt(),
            3);
        VERIFY_CONTAINS(
            runCli({"info", awq, "--table", "quantization", "--csv"}).output, "awq int4,1,2048,1344,5.25");
        QCOMPARE(fieldOf(runCli({"tensors", awq, "--json"}).json()["tensors"], "part_of"),
            QStringList(3, "layer.weight"));
        QCOMPARE(fieldOf(runCli({"tensors", awq, "--decoded", "--json"}).json()["tensors"], "scheme"),
            QStringList{"awq int4"});
        VERIFY_CONTAINS(runCli({"values", awq, "layer.weight"}).errors, "decoded view");
    }

    void aRunMeasuresTheDecodedWeights()
    {
        const ScratchFolder scratch;
        scratch.arrange("mkdir run; for n in 1 2; do cp -r $F/quantized/awq run/checkpoint-$n; done");
        const auto normOf = [&](const char* view) {
            return runCli({"run", scratch.path("run"), view, "--json"})
                .json()["checkpoints"]
                .toArray()
                .at(1)["weight_l2"]
                .toDouble();
        };
        const auto& expected = m_expected->array(*m_expected->find("awq"));
        QCOMPARE(normOf("--decoded"), statisticsOf(TensorReader(expected), 0, expected.elements).l2());
        QVERIFY(normOf("--stored") > 1e6);
    }
};

CKPTVIEW_TEST(TestQuantized)
#include "quantized_test.moc"
