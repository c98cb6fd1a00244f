#include "core/analysis/findings.h"
#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/io/byte_cursor.h"
#include "core/io/inflate.h"
#include "core/layouts/opening.h"
#include "core/python/loader_code.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QDir>
#include <fmt/format.h>

using namespace ckptview;
using namespace std::string_literals;
using test::madeSurvey;
using test::spaced;

/// The habits of libraries that have no fixture, each cut down to what once misled us.
class TestOtherTrainers : public QObject {
    Q_OBJECT

    static SurveyPtr surveyOfBytes(std::string bytes)
    {
        return surveyOf(openCheckpoint(memorySource(std::move(bytes)), "made"));
    }

    static QString codesOf(const Survey& survey)
    {
        return spaced(
            findingsOf(survey, nullptr), [](const Finding& finding) { return kindOf(finding.code).code; });
    }

    static QString codeFor(const Survey& survey)
    {
        return QString::fromStdString(loadingCode(survey, LoaderTarget::PyTorch));
    }

    /// A safetensors file with one vector of zeros.
    static std::string oneTensor(const std::string& name, std::size_t elements)
    {
        const auto header = fmt::format(
            R"({{"{}":{{"dtype":"F32","shape":[{}],"data_offsets":[0,{}]}}}})", name, elements, 4 * elements);
        std::string bytes;
        appendLittleEndian<std::uint64_t>(bytes, header.size());
        return bytes + header + std::string(4 * elements, '\0');
    }

    /// A pickle of {"inner": content}.
    static std::string pickleHolding(const std::string& content)
    {
        auto bytes = "\x80\x03}U\x05innerB"s;
        appendLittleEndian(bytes, static_cast<std::uint32_t>(content.size()));
        return bytes + content + "s.";
    }

    static std::string storedZip(const std::vector<std::pair<std::string, std::string>>& members)
    {
        std::string body;
        std::string directory;
        for (const auto& [name, content] : members) {
            // From the version that is needed to the length of the extra field, as in both headers.
            auto fields = "\x14\0\0\0\0\0\0\0\x21\0"s;
            appendLittleEndian(fields, crc32Of(std::as_bytes(std::span(content)), 0));
            appendLittleEndian(fields, static_cast<std::uint32_t>(content.size()));
            appendLittleEndian(fields, static_cast<std::uint32_t>(content.size()));
            appendLittleEndian(fields, static_cast<std::uint32_t>(name.size()));
            directory.append("PK\x01\x02\x14\0"s).append(fields).append(10, '\0');
            appendLittleEndian(directory, static_cast<std::uint32_t>(body.size()));
            directory += name;
            body.append("PK\x03\x04").append(fields).append(name).append(content);
        }
        auto end = "PK\x05\x06\0\0\0\0"s;
        appendLittleEndian(end, static_cast<std::uint16_t>(members.size()));
        appendLittleEndian(end, static_cast<std::uint16_t>(members.size()));
        appendLittleEndian(end, static_cast<std::uint32_t>(directory.size()));
        appendLittleEndian(end, static_cast<std::uint32_t>(body.size()));
        return body + directory + end + "\0\0"s;
    }

    static SurveyPtr twoAdapters(const test::ScratchFolder& folder)
    {
        QDir().mkpath(QString::fromStdString(folder.path("peft/wide")));
        for (const auto& [inner, rank] : {std::pair("peft/"s, 2U), std::pair("peft/wide/"s, 8U)}) {
            folder.write(
                inner + "adapter_model.safetensors", oneTensor("base_model.model.q.lora_A.weight", rank));
            folder.write(inner + "adapter_config.json", R"({"peft_type": "LORA"})");
        }
        return surveyOf(openCheckpoint(folder.path("peft")));
    }

    static QString averagesBesideSortedKeys(const QString& json)
    {
        const auto checkpoint = test::madeCheckpoint(json);
        checkpoint->keepsOrder = false;
        const auto survey = surveyOf(checkpoint);
        const auto selection = selectAverage(*survey, survey->model());
        std::size_t position = 0;
        return spaced(selection.names, [&](const std::string& name) {
            return name + "=" + std::string(checkpoint->tensors[selection.tensors[position++]].key());
        });
    }

private slots:
    void takesTheDefaultAdapterThoughAnotherIsLarger()
    {
        const test::ScratchFolder folder;
        const auto survey = twoAdapters(folder);
        QCOMPARE(survey->totals.parameters, 2U);
        QCOMPARE(survey->networks.size(), 2U);
    }

    void loadsAnAdapterThroughPeftAndNamesWhatItLeaves()
    {
        const test::ScratchFolder folder;
        const auto code = codeFor(*twoAdapters(folder));
        QVERIFY(code.contains("PeftModel.from_pretrained(base, "));
        QVERIFY(!code.contains("strict=False"));
        QVERIFY(code.contains("\"wide\" are not loaded"));
    }

    void loadingCodeSaysWhenGroupsRestOnOrder()
    {
        QVERIFY(
            codeFor(*surveyOf(openCheckpoint(test::fixture("meaning/basis_order.pt")))).contains("Probably"));
        QVERIFY(!codeFor(*surveyOf(openCheckpoint(test::fixture("meaning/basis_saved.pt"))))
                .contains("Probably"));
    }

    void aCriterionBesideTheWeightsMakesNoRun()
    {
        const test::ScratchFolder folder;
        QDir().mkpath(QString::fromStdString(folder.path("skorch")));
        folder.write("skorch/params.pt", oneTensor("fc.weight", 3));
        folder.write("skorch/criterion.pt", "\x80\x02}.");
        const auto survey = surveyOf(openCheckpoint(folder.path("skorch")));
        QCOMPARE(survey->totals.parameters, 3U);
        QCOMPARE(codesOf(*survey), "");
    }

    void aHistoryOfItsOwnClassGivesNoEpoch()
    {
        // {"past": History([{"epoch": 1}, {"epoch": 2}])}
        const auto survey = surveyOfBytes("\x80\x02}U\x04pastcown\nHistory\n)\x81(}U\x05"
                                          "epochK\x01s}U\x05"
                                          "epochK\x02ses.");
        QCOMPARE(survey->checkpoint->root()["past"].part(ListItems).size(), 2U);
        QVERIFY(survey->training.epoch.value.isBlank());
    }

    void saysThatAFileInsideBytesWasNotRead()
    {
        const std::string filler(300, 'x');
        QCOMPARE(codesOf(*surveyOfBytes(pickleHolding("\x80\x02(ctorch.nn\nLinear\n" + filler))),
            "partly_checked");
        QCOMPARE(codesOf(*surveyOfBytes(pickleHolding(storedZip({{"archive/data.pkl", filler}})))),
            "partly_checked");
        QCOMPARE(codesOf(*surveyOfBytes(pickleHolding("\x80\x04}" + filler))), "not_read");
        QCOMPARE(codesOf(*surveyOfBytes(pickleHolding(filler))), "");
    }

    void saysThatPicklesInBase64WereNotRead()
    {
        const auto zipWith = [](const std::string& data) {
            return storedZip({{"data", data}, {"policy.pth", oneTensor("fc.weight", 3)}});
        };
        QCOMPARE(codesOf(*surveyOfBytes(zipWith(R"({"space": {":serialized:": "gAROLg=="}})"))), "not_read");
        QCOMPARE(codesOf(*surveyOfBytes(zipWith(R"({"gamma": 0.5})"))), "");
    }

    void reportsBytesAfterTheContent()
    {
        for (const auto& whole :
            {test::contentsOf(test::fixture("gguf/layers.gguf")), storedZip({{"a.pt", oneTensor("w", 3)}})}) {
            QVERIFY(!codesOf(*surveyOfBytes(whole)).contains("unread_bytes"));
            QVERIFY(codesOf(*surveyOfBytes(whole + std::string(100, 'x'))).contains("unread_bytes"));
        }
    }

    void countsNoFixedBiasOrNoiseScheduleAsParameters()
    {
        const auto survey = madeSurvey("{'fc.weight': '@2x3', 'final_logits_bias': '@1x10', "
                                       "'gate.e_score_correction_bias': '@20', 'posterior_variance': '@40'}");
        QCOMPARE(survey->totals.parameters, 6U);
        QCOMPARE(survey->totals.buffers, 70U);
    }

    void anUnknownOptimizersStateIsNotTheModel()
    {
        const auto survey = madeSurvey("{'actor': {'l1.weight': '@2x3'}, 'optim': {'l1.w_0_moment1_0': "
                                       "'@2x3', 'l1.w_0_moment2_0': '@2x3'}}");
        QCOMPARE(survey->model().path, "actor");
    }

    void aNameThatOnlyHoldsAWordIsNotThatWord()
    {
        QVERIFY(madeSurvey("{'flat_parameterization': '@3'}")->whyCountsMislead.empty());
        QVERIFY(!madeSurvey("{'block.flat_param_0': '@3'}")->whyCountsMislead.empty());
    }

    void shadowsBesideSortedKeysPairOnlyByUniqueShapes()
    {
        QCOMPARE(averagesBesideSortedKeys(
                     "{'model': {'a.bias': '@2', 'a.weight': '@2x3'}, 'shadow_params': ['@2x3', '@2']}"),
            "a.bias=1 a.weight=0");
        // The model may well have had q before k.
        QCOMPARE(
            averagesBesideSortedKeys(
                "{'model': {'k.weight': '@2x2', 'q.weight': '@2x2'}, 'shadow_params': ['@2x2', '@2x2']}"),
            "0=0 1=1");
    }

    void containersKeepTheirItemsAsTheyGrow()
    {
        Values values;
        std::vector<ValueId> lists;
        for (std::int64_t length = 0; length < 600; ++length) {
            lists.push_back(values.addContainer(Kind::List));
            for (std::int64_t i = 0; i < length % 12; ++i) {
                values.append(lists.back(), std::array{values.addInt(length + i)});
            }
        }
        for (std::size_t length = 0; length < lists.size(); ++length) {
            QCOMPARE(values[lists[length]].size(), length % 12);
            for (std::size_t i = 0; i < length % 12; ++i) {
                QCOMPARE(values[lists[length]].at(i).asCount("an item"), length + i);
            }
        }
    }
};

CKPTVIEW_TEST(TestOtherTrainers)
#include "other_trainers_test.moc"
