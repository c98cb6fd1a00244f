#include "ui/documents/compare_document.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/runs/run_set.h"
#include "core/analysis/traffic.h"
#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/report/diff_report.h"
#include "ui/documents/page_tabs.h"
#include "ui/look.h"
#include "ui/pages/compare_header.h"
#include "ui/pages/compare_options.h"
#include "ui/pages/compare_page.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

namespace ckptview::ui {

CompareDocument::CompareDocument(std::array<Source, 2> sides, const QJsonObject& choices)
    : m_sides(std::move(sides))
{
    const auto tolerance = [&](const char* key) {
        return choices[key].isDouble() ? std::optional(choices[key].toDouble()) : std::nullopt;
    };
    m_options = {choices["all"].toBool(), tolerance("atol"), tolerance("rtol")};
    m_mapping = choices["mapping"].toString();
    reload();
}

QJsonObject CompareDocument::choices() const
{
    const auto tolerance = [](std::optional<double> value) {
        return value ? QJsonValue(*value) : QJsonValue();
    };
    return {{"a", m_sides[0].choices()}, {"b", m_sides[1].choices()}, {"all", m_options.all},
        {"atol", tolerance(m_options.atol)}, {"rtol", tolerance(m_options.rtol)}, {"mapping", m_mapping}};
}

CompareDocument::~CompareDocument()
{
    releaseInBackground(std::move(m_comparison));
}

QString CompareDocument::title() const
{
    const std::array paths{toPath(m_sides[0].path), toPath(m_sides[1].path)};
    const bool isSameName = fileNameOf(paths[0]) == fileNameOf(paths[1]);
    const auto folders = namesOfRuns({folderOf(paths[0]), folderOf(paths[1])});
    const auto nameOf = [&](std::size_t side) {
        return isSameName && m_sides[0].base == m_sides[1].base ? oneLine(folders.at(side))
                                                                : m_sides.at(side).name();
    };
    return nameOf(0) + " → " + nameOf(1);
}

void CompareDocument::reload()
{
    m_surveys = {};
    m_readJob.cancel();
    setOrigins({m_sides[0].path, m_sides[1].path, m_sides[0].base, m_sides[1].base});
    showLoading("Opening " + title() + "…", m_loadJob);
    compare();
}

void CompareDocument::compare()
{
    m_readJob.cancel();
    m_resultsJob.cancel();
    showIdle("Pairing names");
    m_options.trustsHashes = !m_fetchesAll;
    m_loadJob.start(
        [sides = m_sides, surveys = m_surveys, options = m_options, mapping = m_mapping]() mutable {
            options.renamings = renamingsIn(mapping);
            for (const std::size_t side : {0, 1}) {
                if (!surveys.at(side)) {
                    surveys.at(side) = sides.at(side).open();
                }
            }
            const auto [a, b] = sidesToCompare(surveys[0], surveys[1]);
            const auto comparison = std::make_shared<Comparison>(a, b, options);
            return std::pair(comparison, PreparedDiff::of(comparison->results(), {}));
        },
        [this](std::pair<std::shared_ptr<Comparison>, PreparedDiff> loaded) {
            releaseInBackground(std::exchange(m_comparison, loaded.first));
            m_surveys = {loaded.second.diff->plan->a, loaded.second.diff->plan->b};
            if (!m_page) {
                makePages();
            }
            const auto plan = loaded.second.diff->plan;
            m_settings->setTable(groupedSettings(plan));
            m_pages->setTabText(
                0, (plan->isOfTraces() ? "Records\t" : "Weights\t") + qs(withCommas(plan->pairs.size())));
            m_pages->setTabText(1, "Settings\t" + qs(withCommas(plan->settings.size())));
            m_optionsButton->setOfTraces(plan->isOfTraces());
            m_page->present(std::move(loaded.second));
            showBody(m_pages, m_optionsButton->summary());
            watch({m_surveys[0]->checkpoint, m_surveys[1]->checkpoint});
            offerFetch(bytesToCompare(*plan),
                "Only names, shapes and settings are compared. To compare the values, they must come from "
                "the server.",
                [this] { startReading(); });
        },
        [this](const Failure& failure) {
            if (m_page && failure.kind == ErrorKind::Unreachable) {
                showIdle("This is the comparison before your change");
                showOutage(failure, this, [this] { compare(); });
            } else {
                showFailure(failure);
            }
        });
}

void CompareDocument::makePages()
{
    m_optionsButton = new CompareOptions(m_options, m_mapping);
    m_page = new ComparePage;
    m_settings = new TableView;
    auto* views = viewSwitch(this, m_sides[0].options.view, [this](ckptview::View view) {
        m_sides[0].options.view = m_sides[1].options.view = view;
        m_surveys = {};
        compare();
    });
    m_pages = pageTabsOf(this, {views, m_optionsButton});
    views->setVisible(std::ranges::any_of(m_surveys, &Survey::hasTwoViews)
        && std::ranges::none_of(
            m_surveys, [](const SurveyPtr& survey) { return mergedAdapterOf(*survey->decoded) != nullptr; }));
    m_pages->addTab(m_page, {});
    m_pages->addTab(sectionOf(columnOf({m_settings.data()})), {});
    m_pages->widget(1)->setObjectName("settings");
    showPage(m_pageName);
    connect(m_optionsButton, &CompareOptions::optionsChosen, this,
        [this](const DiffOptions& options, const QString& mapping) {
            std::tie(m_options, m_mapping) = std::pair(options, mapping);
            compare();
        });
    connect(m_page->header(), &CompareHeader::swapRequested, this, [this] {
        std::ranges::reverse(m_sides);
        std::ranges::reverse(m_surveys);
        compare();
    });
    connect(m_page->header(), &CompareHeader::networkChosen, this,
        [this](std::size_t side, const SurveyOptions& options) {
            m_sides.at(side).options = options;
            m_surveys = {};
            compare();
        });
    connect(m_page, &ComparePage::settingsRequested, this, [this] { showPage("settings"); });
}

bool CompareDocument::showPage(const QString& name)
{
    if (name != "compare" && name != "settings") {
        return false;
    }
    m_pageName = name;
    return !m_pages || showTabNamed(m_pages, name);
}

std::optional<Mark> CompareDocument::status() const
{
    return m_page ? m_page->shown().mark : std::nullopt;
}

void CompareDocument::startReading()
{
    showWork(
        "Comparing values", m_readJob,
        [comparison = m_comparison.get()] { return comparison->progress().fraction(); },
        [this] { startReading(); });
    m_readJob.start(
        [comparison = m_comparison, earlier = m_page->shown()] {
            comparison->run();
            return PreparedDiff::of(comparison->results(), earlier);
        },
        [this](PreparedDiff prepared) {
            m_resultsJob.cancel();
            if (std::ranges::any_of(prepared.diff->plan->pairs, &DiffPlan::Pair::isKnownSame)) {
                offerWork("Compared; files with equal hashes were not fetched", "Read those too", [this] {
                    m_fetchesAll = true;
                    compare();
                });
            } else {
                showIdle("All values compared");
            }
            m_page->present(std::move(prepared));
            Q_EMIT stateChanged();
            if (!m_wanted.isEmpty()) {
                m_page->select(std::exchange(m_wanted, {}));
            }
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

void CompareDocument::tick()
{
    if (m_resultsJob.isRunning()) {
        return;
    }
    m_resultsJob.start(
        [comparison = m_comparison, earlier = m_page->shown()] {
            return PreparedDiff::of(comparison->results(), earlier);
        },
        [this](PreparedDiff prepared) { m_page->present(std::move(prepared)); });
}

std::function<Report()> CompareDocument::reporter() const
{
    if (!m_page) {
        return {};
    }
    return [diff = m_page->shown().diff] { return diffReport(diff, true, true); };
}

bool CompareDocument::select(const QString& tensor)
{
    if (m_page == nullptr) {
        m_wanted = tensor;
        return true;
    }
    showPage("compare");
    return m_page->select(tensor);
}

} // namespace ckptview::ui
