#include "core/analysis/blocks.h"
#include "core/analysis/compare/exceptions.h"
#include "core/analysis/compare/verdict.h"
#include "core/layouts/opening.h"
#include "core/numerics/channel_norms.h"
#include "core/report/diff_report.h"
#include "core/report/file_report.h"
#include "core/report/finding_table.h"
#include "core/report/html_report.h"
#include "core/report/overview_report.h"
#include "core/report/tensor_table.h"
#include "core/report/treemap.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <cmath>

using namespace ckptview;

class TestPictures : public QObject {
    Q_OBJECT

    static ScanResultsPtr scanned(const SurveyPtr& survey)
    {
        Scan scan(survey->checkpoint, {});
        scan.run();
        return scan.results();
    }

    static DiffPtr compared(const QString& a, const QString& b, const SurveyOptions& optionsB = {})
    {
        Comparison comparison(test::madeSurvey(a), test::madeSurvey(b, optionsB), {});
        comparison.run();
        return comparison.results();
    }

    /// Six blocks of two matrices, which hold `value` unless `others` names them.
    static QString blocks(const QString& value, const QMap<QString, QString>& others = {})
    {
        QStringList entries;
        for (int block = 0; block < 6; ++block) {
            for (const auto* kind : {"k", "v"}) {
                const auto name = QString("h.%1.%2").arg(block).arg(kind);
                entries << QString("'%1.weight': '@2x2 = %2'").arg(name, others.value(name, value));
            }
        }
        return "{" + entries.join(", ") + "}";
    }

private slots:
    void findsTheBlockOfAName_data()
    {
        QTest::addColumn<QString>("place");
        QTest::newRow("model.layers.3.mlp.up.weight") << "model.layers.* 3 mlp.up.weight";
        QTest::newRow("layer2.1.conv1.weight") << "layer*.* 2.1 conv1.weight";
        QTest::newRow("stages.0.blocks.4.mlp.fc1.bias") << "stages.*.blocks.* 0.4 mlp.fc1.bias";
        QTest::newRow("encoder.block.2.layer.1.wi.weight") << "encoder.block.* 2 layer.1.wi.weight";
        QTest::newRow("layers.encoder_layer_11.mlp.0.weight") << "layers.encoder_layer_* 11 mlp.0.weight";
        QTest::newRow("features.3.weight") << "";
        QTest::newRow("conv2.bn.weight") << "";
    }

    void findsTheBlockOfAName()
    {
        QFETCH(QString, place);
        const auto found = blockPlaceOf(QTest::currentDataTag());
        QCOMPARE(found
                ? QString::fromStdString(found->stack + " " + found->number + " " + std::string(found->kind))
                : "",
            place);
    }

    void theMapHasKindsInTheModulesOrderAndExpertsInOneCell()
    {
        const auto llama = parameterGrid(*surveyOf(openCheckpoint(test::fixture("families/llama"))));
        QCOMPARE(test::spaced(llama->panels.at(0).rows, std::identity()),
            "self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj mlp.gate_proj mlp.up_proj "
            "mlp.down_proj input_layernorm post_attention_layernorm");
        QCOMPARE(test::spaced(llama->panels.at(1).columns, std::identity()),
            "model.embed_tokens model.norm lm_head");

        const auto mixtral = parameterGrid(*surveyOf(openCheckpoint(test::fixture("families/mixtral"))));
        const auto& panel = mixtral->panels.at(0);
        const auto row = static_cast<std::size_t>(
            std::ranges::find(panel.rows, "block_sparse_moe.experts.*.w1") - panel.rows.begin());
        QCOMPARE(panel.cells.at(3 * row).size(), 3U);
    }

    void cellsStandOnTheirRowsScaleOrOnALogarithmicOne()
    {
        const auto survey =
            test::madeSurvey(blocks("1", {{"h.1.k", "-10"}, {"h.2.k", "100"}, {"h.3.v", "nan"}}));
        const auto mapOn = [&](LayerMap::Scaling scaling) {
            return statisticMap(
                survey, scanned(survey), parameterGrid(*survey), LayerStatistic::LargestMagnitude, scaling);
        };
        const auto own = mapOn(LayerMap::Scaling::EachRow);
        QCOMPARE(own->rows[0][0].cells[1].position, 9.0 / 99);
        QCOMPARE(own->rows[0][1].cells[3].state, LayerReading::State::NonFinite);
        QVERIFY(QString::fromStdString(own->textOf(0, 0, 2)).contains("100 times the row's median"));
        QCOMPARE(mapOn(LayerMap::Scaling::Shared)->rows[0][0].cells[1].position, 0.5);
    }

    void aLongStackSharesColumnsAndLosesNoTensor()
    {
        std::vector<LayerGrid::Item> items;
        for (std::uint32_t block = 0; block < 1000; ++block) {
            items.push_back({"h." + std::to_string(block) + ".a.weight", block});
        }
        const auto map = layerMapOf(layerGridOf(items), "x", LayerMap::Scaling::EachRow,
            [](std::uint32_t id) { return LayerReading{LayerReading::State::Value, id == 999 ? 7.0 : 1.0}; });
        QVERIFY(map->rows[0][0].cells.size() < 200);
        QCOMPARE(map->rows[0][0].cells.back().value, 7.0);
        QCOMPARE(layerMapTable(map).rows, 1000U);
    }

    void theTreemapsAreasAreItsParameters()
    {
        const auto map = treemapByKind(*surveyOf(openCheckpoint(test::fixture("families/llama"))));
        // Width 8, four heads and two of keys at 4 each, an MLP of 6, 20 tokens, three blocks.
        QCOMPARE(test::spaced(map->groups,
                     [](const Treemap::Group& group) {
                         return group.tally.name + "=" + std::to_string(group.tally.elements);
                     }),
            QString("Attention=%1 MLP=%2 Embeddings=160 Heads=160 Norms=56")
                .arg(3 * 8 * (16 + 8 + 8 + 16))
                .arg(3 * 3 * 8 * 6));
        double covered = 0;
        for (const auto& [group, tile, box] : layOutTreemap(*map, {0, 0, 49, 40}, 0)) {
            covered += box.width * box.height;
            QVERIFY(tile == group
                || std::abs(box.width * box.height - static_cast<double>(tile->tally.elements)) < 1e-6);
            QVERIFY(box.x + box.width < 49.001 && box.y + box.height < 40.001);
        }
        QCOMPARE(covered, 1960.0);
    }

    void magnitudesFallInThirdsOfADecade()
    {
        const auto survey = test::madeSurvey("{'a.weight': '@6 = 0 0.11 -0.2 3 70000 nan'}");
        const auto magnitudes = magnitudesOf(*survey, *scanned(survey));
        QCOMPARE(magnitudes.edge(0), 0.1);
        QCOMPARE(test::spaced(magnitudes.counts, [](std::uint64_t count) { return std::to_string(count); }),
            "2 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 1");
        QCOMPARE(magnitudes.caption, "Largest finite 70000, beyond float16.");
    }

    void normsGoByOutputAndInputChannel()
    {
        const auto kernels =
            test::arrayOf<float>(DType::Float32, {3, 4, 0, 0, 0, 12, 0, 0, 0, 0, 0, 0}, {3, 2, 2});
        const auto norms = channelNormsOf(kernels, nullptr).byAxis;
        QCOMPARE(norms[0], (std::vector<double>{5, 12, 0}));
        QCOMPARE(norms[1], (std::vector<double>{13, 0}));
        QCOMPARE(
            std::tuple(summaryOf(norms[0]).zeros, summaryOf(norms[0]).largestAt, summaryOf(norms[0]).median),
            std::tuple(1U, 1U, 5.0));
        QCOMPARE(channelNormsOf(kernels, &kernels).byAxis[1], (std::vector<double>{0, 0}));
    }

    void aBranchsStatisticsLeaveOutCounters()
    {
        const auto survey =
            test::madeSurvey("{'model': {'bn.weight': '@2', 'bn.num_batches_tracked': '@ int64 = 900'}, "
                             "'optimizer': {'state': {'0': {'step': '@ = 5000', "
                             "'exp_avg': '@2 = 0.5', 'exp_avg_sq': '@2 = 0.25'}}, 'param_groups': [{'lr': "
                             "0.1, 'params': [0]}]}}");
        const auto outline = tensorOutline(*survey, TensorTree::ByModule);
        const auto table = tensorTable(survey, scanned(survey), outline);
        const auto& largest = std::ranges::find(table.columns, "max", &Column::key)->cell;
        QCOMPARE(outline->labelOf(outline->parentOf(0)), "model/bn");
        QCOMPARE(largest(outline->parentOf(0)).number(), 2.0);
        QCOMPARE(largest(outline->parentOf(2)).number(), 0.5);
        QCOMPARE(largest(2).number(), 5000.0);
    }

    void theVerdictNamesTheExceptions()
    {
        const auto verdictOn = [](const QString& value, const QMap<QString, QString>& others) {
            return verdictOf(*compared(blocks("1"), blocks(value, others)));
        };
        QCOMPARE(verdictOn("2", {{"h.4.k", "1"}}).find("h.4.k is identical") != std::string::npos, true);
        QCOMPARE(verdictOn("1", {{"h.4.k", "2"}}), "1 of 12 tensors changed: only h.4.k.weight.");
        QVERIFY(verdictOn("1.5", {{"h.2.v", "11"}})
                .ends_with("h.2.v.weight changed 20 times as much as the median matrix."));
        QMap<QString, QString> everyKey;
        for (int block = 0; block < 6; ++block) {
            everyKey[QString("h.%1.k").arg(block)] = "1";
        }
        QVERIFY(verdictOn("2", everyKey).ends_with("; h.*.k.weight is identical."));
        QVERIFY(verdictOn("2", {}).ends_with("in every module."));
    }

    void anAverageAgainstTrainedWeightsIsSaidToBeOne()
    {
        const QString both = "{'model': {'a.weight': '@2'}, 'model_ema': {'a.weight': '@2 = 3'}}";
        QVERIFY(diffNotes(*compared(both, both, {.model = "model_ema"})->plan)
                .at(0)
                .starts_with("B is a moving average (model_ema)"));
        QCOMPARE(networkNote(*compared(both, both)->plan), "");
    }

    void settingsGetTheDigitsThatTellThemApart()
    {
        const auto table = settingTable(compared("{'a.weight': '@2', 'lr': 0.000123456789, 'loss': 0.50001}",
            "{'a.weight': '@2', 'lr': 0.000234567891, 'loss': 0.50002}")
                ->plan);
        QCOMPARE(table.columns[2].textAt(0) + " " + table.columns[2].textAt(1), "0.000235 0.50002");
    }

    void theHtmlReportHasThePictures()
    {
        const auto survey = test::madeSurvey(blocks("1").replace("h.", "<b>."));
        const auto html = QString::fromStdString(toHtml(fileReport(survey, scanned(survey))));
        for (const auto* title : {"Layer map", "Parameters by module", "Values by magnitude"}) {
            QVERIFY(html.contains(QString("aria-label=\"%1\"").arg(title)));
        }
        QVERIFY(!html.contains("<b>"));
    }
};

CKPTVIEW_TEST(TestPictures)
#include "pictures_test.moc"
